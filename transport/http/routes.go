package http

import (
	"net/http"

	"github.com/sluicemq/sluice/fsm"
)

// route is one method on one path.
type route struct {
	method, path string
	// query lists the parameters it takes. A request is refused if it has any other, because a
	// misspelt dry_run or filter must not be passed over.
	query []string
	// foreignQuery lets other parameters pass, where probes, scrapers and proxies add their own.
	foreignQuery bool
	// narrowed routes act on less for each parameter, so they refuse a body, where a parameter would be overlooked.
	narrowed bool
	// public routes need no login.
	public bool
	// serve answers, or returns an error without having written anything.
	serve func(*call) error
}

const metricsPath = "/metrics"

var publishQuery = []string{"key", "header", "priority", "delay", "at", "ttl", "dedup_id", "non_persistent"}

var routes = []route{
	{method: http.MethodGet, path: "/healthz", public: true, foreignQuery: true, serve: health},
	{method: http.MethodGet, path: "/readyz", public: true, foreignQuery: true, serve: readiness},
	{method: http.MethodGet, path: metricsPath, foreignQuery: true, serve: metrics},
	{method: http.MethodGet, path: "/v1/openapi.yaml", public: true, serve: describeAPI},
	{method: http.MethodGet, path: "/v1/cluster", serve: clusterStatus},
	{method: http.MethodDelete, path: "/v1/cluster/nodes/{name}", serve: removeNode},
	{method: http.MethodPost, path: "/v1/cluster/transfer-leader", query: []string{"to"}, serve: transferLeader},
	{method: http.MethodGet, path: "/v1/backup", serve: backup},
	{method: http.MethodGet, path: "/v1/usage", serve: usage},
	{method: http.MethodGet, path: "/v1/replica/hash", serve: hashReplica},
	{method: http.MethodGet, path: "/v1/replica/recount", serve: recountReplica},
	{method: http.MethodGet, path: "/v1/connections", query: connectionQuery, serve: listConnections},
	{method: http.MethodDelete, path: "/v1/connections/{id}", serve: closeConnection},
	{method: http.MethodGet, path: "/v1/xa", query: []string{"after", "limit"}, serve: listTransactions},
	{method: http.MethodPost, path: "/v1/xa/{xid}/commit", serve: decideTransaction(fsm.Commit)},
	{method: http.MethodPost, path: "/v1/xa/{xid}/rollback", serve: decideTransaction(fsm.Rollback)},
	{method: http.MethodDelete, path: "/v1/xa/{xid}", serve: decideTransaction(fsm.Forget)},
	{method: http.MethodGet, path: "/v1/audit", query: []string{"since", "before", "limit"}, serve: listAudit},
	{method: http.MethodGet, path: "/v1/migration", serve: showCheckpoint},
	{method: http.MethodPost, path: "/v1/migration", serve: storeBatch},

	{method: http.MethodGet, path: "/v1/users", serve: listUsers},
	{method: http.MethodPut, path: "/v1/users/{name}", serve: setUser},
	{method: http.MethodDelete, path: "/v1/users/{name}", serve: removeUser},

	{method: http.MethodGet, path: "/v1/queues", serve: listQueues},
	{method: http.MethodGet, path: "/v1/queues/{name}", serve: showQueue},
	{method: http.MethodDelete, path: "/v1/queues/{name}", narrowed: true, serve: deleteQueue},
	{method: http.MethodGet, path: "/v1/queues/{name}/explain", serve: explainQueue},
	{method: http.MethodGet, path: "/v1/queues/{name}/messages", query: peekQuery, narrowed: true, serve: peek},
	{method: http.MethodPost, path: "/v1/queues/{name}/messages", query: publishQuery, serve: publishToQueue},
	{method: http.MethodDelete, path: "/v1/queues/{name}/messages", query: purgeQuery, narrowed: true, serve: change(fsm.PurgeEach)},
	{method: http.MethodPost, path: "/v1/queues/{name}/pause", query: []string{"key"}, narrowed: true, serve: pause},
	{method: http.MethodPost, path: "/v1/queues/{name}/resume", query: []string{"key"}, narrowed: true, serve: resume},
	{method: http.MethodPost, path: "/v1/queues/{name}/redrive", query: returnQuery, narrowed: true, serve: change(fsm.RedriveEach)},
	{method: http.MethodPost, path: "/v1/queues/{name}/move", query: moveQuery, narrowed: true, serve: change(fsm.MoveEach)},
	{method: http.MethodPost, path: "/v1/queues/{name}/replay", query: returnQuery, narrowed: true, serve: change(fsm.ReplayEach)},
	{method: http.MethodGet, path: "/v1/queues/{name}/keys", query: []string{"key"}, serve: showKey},
	{method: http.MethodGet, path: "/v1/messages/{id}", serve: showMessage},
	{method: http.MethodGet, path: "/v1/operations", serve: listOperations},
	{method: http.MethodGet, path: "/v1/operations/{name}", query: []string{"wait"}, serve: showOperation},
	{method: http.MethodDelete, path: "/v1/operations/{name}", serve: cancelOperation},
	{method: http.MethodPost, path: "/v1/topics/{name}/messages", query: publishQuery, serve: publishToTopic},

	{method: http.MethodGet, path: "/v1/quotas", serve: listQuotas},
	{method: http.MethodGet, path: "/v1/quotas/{name}", query: []string{"key"}, serve: showQuota},
	{method: http.MethodPost, path: "/v1/quotas/{name}/reset", query: []string{"key"}, narrowed: true, serve: resetQuota},
	{method: http.MethodPost, path: "/v1/quotas/{names}/acquire", query: acquireQuery, serve: acquire},
	{method: http.MethodGet, path: "/v1/quotas/{names}/check", query: checkQuery, foreignQuery: true, serve: check},
	{method: http.MethodPost, path: "/v1/permits/{id}/release", query: releaseQuery, serve: release},

	{method: http.MethodGet, path: "/v1/plans", serve: listPlans},
	{method: http.MethodPatch, path: "/v1/plans", serve: assignPlans},
	{method: http.MethodGet, path: "/v1/plans/{plan}/keys", query: []string{"from", "limit"}, serve: listPlanKeys},
	{method: http.MethodPut, path: "/v1/plans/{plan}/keys/{key}", serve: assignPlan},
	{method: http.MethodDelete, path: "/v1/plans/{plan}/keys/{key}", serve: unassignPlan},

	{method: http.MethodGet, path: "/v1/policy", query: []string{"format", "with_tag"}, serve: showPolicy},
	{method: http.MethodPut, path: "/v1/policy", query: []string{"dry_run", "if_match"}, serve: applyPolicy},
	{method: http.MethodPatch, path: "/v1/policy", query: []string{"dry_run", "if_match"}, serve: changePolicy},
	{method: http.MethodGet, path: "/v1/schedules", serve: listSchedules},
}
