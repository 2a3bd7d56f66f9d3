openapi: 3.0.3
info:
  title: Sluice
  version: "1"
  description: >-
    The HTTP API of a replicated message queue with cluster-wide quotas. Any node answers for the whole cluster.
    Sizes in answers are bytes. Percent-encode names in paths.
servers:
  - url: http://localhost:7401
security:
  - login: []
  - {}

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the node runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: &refused {$ref: "#/components/responses/Refusal"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the node is in a cluster with a leader, and caught up
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: *refused
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200":
          description: The Prometheus text format
          content: {text/plain: {schema: {type: string}}}
        default: *refused
  /v1/openapi.yaml:
    get:
      operationId: describeAPI
      summary: This document
      security: []
      responses:
        "200":
          description: OpenAPI, as YAML
          content: {application/yaml: {schema: {type: object}}}
        default: *refused
  /v1/cluster:
    get:
      operationId: clusterStatus
      summary: The nodes and the leader; needs no majority
      responses:
        "200":
          description: The cluster as this node sees it
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: *refused
  /v1/usage:
    get:
      operationId: usage
      summary: Store and temp of the cluster, and this node's memory and disk
      responses:
        "200":
          description: The meters
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
        default: *refused
  /v1/replica/hash:
    get:
      operationId: hashReplica
      summary: A digest of this node's replica; nodes that have applied the same entry agree on it
      responses:
        "200":
          description: The digest
          content:
            application/json:
              schema: {type: object, properties: {node: {type: string}, applied: {type: integer}, level: {type: integer}, hash: {type: string}}}
        default: *refused
  /v1/replica/recount:
    get:
      operationId: recountReplica
      summary: This node's usage, counted anew from its stored messages
      responses:
        "200":
          description: The meters beside the count
          content:
            application/json:
              schema:
                type: object
                properties:
                  node: {type: string}
                  applied: {type: integer}
                  level: {type: integer}
                  store: &counted {type: object, properties: {used: {type: integer}, counted: {type: integer}}}
                  temp: *counted
                  metadata: *counted
                  acked: *counted
                  purging: {type: boolean, description: "Messages are still being discarded, or put into subscriptions; they are used and not counted"}
                  missing_bodies: {type: integer}
                  wrong_queues: {type: array, items: {type: string}}
                  agrees: {type: boolean}
        default: *refused
  /v1/backup:
    get:
      operationId: backup
      summary: A consistent copy of the cluster's state, for `sluice restore`
      responses:
        "200":
          description: The backup; one that is shorter than its Content-Length has failed
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: *refused
  /v1/cluster/nodes/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: removeNode
      summary: Take a node out of the cluster for good, unless that would break the quorum
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: *refused
  /v1/cluster/transfer-leader:
    post:
      operationId: transferLeader
      summary: Make another voter the leader
      parameters:
        - {name: to, in: query, description: By default any that is caught up, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: *refused
  /v1/connections:
    get:
      operationId: listConnections
      summary: The clients of all nodes, by node and then the oldest first; needs no majority
      parameters:
        - {name: node, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: queue, in: query, description: A queue that they consume, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - &after {name: after, in: query, description: The next of the page before, schema: {type: string}}
      responses:
        "200":
          description: A page
          headers: &link
            Link: {description: 'The next page, as rel="next"; absent on the last', schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/ConnectionPage"}}}
        default: *refused
  /v1/connections/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: closeConnection
      summary: Close a connection on any node; its messages go back with no attempt spent
      responses:
        "200":
          description: What it held
          content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}
        default: *refused
  /v1/xa:
    get:
      operationId: listTransactions
      summary: The XA transactions that are prepared, or were decided by hand, in the order of their Xids
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {name: after, in: query, description: The next of the page before, schema: {type: string}}
      responses:
        "200":
          description: A page
          headers: *link
          content: {application/json: {schema: {$ref: "#/components/schemas/TransactionPage"}}}
        default: *refused
  /v1/xa/{xid}/commit:
    parameters: &xid [{name: xid, in: path, required: true, schema: {type: string}}]
    post:
      operationId: commitTransaction
      summary: Commit a prepared XA transaction without its coordinator
      responses: &decided
        "200":
          description: What became of it
          content: {application/json: {schema: {$ref: "#/components/schemas/Decided"}}}
        default: *refused
  /v1/xa/{xid}/rollback:
    parameters: *xid
    post:
      operationId: rollBackTransaction
      summary: Roll a prepared XA transaction back without its coordinator
      responses: *decided
  /v1/xa/{xid}:
    parameters: *xid
    delete:
      operationId: forgetTransaction
      summary: Forget an XA transaction that was decided by hand
      responses: *decided
  /v1/audit:
    get:
      operationId: listAudit
      summary: Administrative and destructive acts, and failed logins, the newest first
      parameters:
        - {name: since, in: query, description: "A duration such as 24h, or a time such as 2027-01-05T09:00:00Z", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: before, in: query, description: The next of the page before, schema: {type: integer, format: int64, minimum: 1}}
      responses:
        "200":
          description: A page
          headers: *link
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}
        default: *refused

  /v1/users:
    get:
      operationId: listUsers
      summary: The users and their rights, by name
      responses:
        "200":
          description: The users
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/User"}}}}
        default: *refused
  /v1/users/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      operationId: setUser
      summary: Add or replace a user; a change ends that user's connections
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                password: {type: string, format: password, description: Up to 72 bytes. Left out to keep the one the user has}
                rights: {$ref: "#/components/schemas/Rights"}
      responses:
        "200":
          description: The user
          content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}
        default: *refused
    delete:
      operationId: removeUser
      summary: Remove a user, and end that user's connections
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: *refused

  /v1/queues:
    get:
      operationId: listQueues
      summary: The queues and subscriptions, by name
      responses:
        "200":
          description: The queues, without their policy
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
        default: *refused
  /v1/queues/{name}:
    parameters: [&name {$ref: "#/components/parameters/name"}]
    get:
      operationId: showQueue
      summary: One queue, with the policy in force
      responses:
        "200":
          description: The queue
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: *refused
    delete:
      operationId: deleteQueue
      summary: Delete a queue with its messages, and end its consumers
      responses: &done
        "200": {$ref: "#/components/responses/Done"}
        default: *refused
  /v1/queues/{name}/explain:
    parameters: [*name]
    get:
      operationId: explainQueue
      summary: How a queue is doing, and why; needs no majority
      responses:
        "200":
          description: Its rates and its findings, the likeliest cause first
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: *refused
  /v1/queues/{name}/messages:
    parameters: [*name]
    get:
      operationId: peek
      summary: The messages that a filter chooses, without taking them
      parameters:
        - &byID {name: id, in: query, description: "A message's number, or its JMSMessageID", schema: {type: string}}
        - &byKey {name: key, in: query, description: Only this key, schema: {type: string, minLength: 1}}
        - &where {name: where, in: query, description: A JMS selector over headers and properties, schema: {type: string}}
        - &state {name: state, in: query, schema: &states {type: string, enum: [ready, delayed, unacked, acked]}}
        - &origin {name: origin, in: query, description: The queue in which it failed, schema: {type: string}}
        - &since {name: since, in: query, description: Only what was acked within this long, schema: &duration {$ref: "#/components/schemas/Duration"}}
        - *after
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}}
      responses:
        "200":
          description: The ready ones key by key, then the delayed, the unacked and, by id or by state, the acked
          headers: *link
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Message"}}}}
        default: *refused
    post:
      operationId: publishToQueue
      summary: Publish a message; never waits for room
      parameters: &publishParameters
        - {name: key, in: query, description: The message's lane, schema: {type: string}}
        - {name: header, in: query, description: NAME=VALUE, schema: {type: array, items: {type: string}}}
        - {name: priority, in: query, description: The highest goes first, schema: {type: integer, minimum: 0, maximum: 9, default: 4}}
        - {name: delay, in: query, schema: *duration}
        - {name: at, in: query, description: Deliver no sooner than this; not with delay, schema: {type: string, format: date-time}}
        - {name: ttl, in: query, schema: *duration}
        - {name: dedup_id, in: query, description: Nothing is stored if the queue has lately seen it, schema: {type: string}}
        - {name: non_persistent, in: query, description: Charge temp instead of the store, schema: {type: boolean}}
      requestBody: &publishBody
        content: {"*/*": {schema: {type: string, format: binary}}}
      responses: &publishResponses
        "201":
          description: It is on disk on a majority
          content:
            application/json:
              schema:
                type: object
                required: [id]
                properties: {id: &count {type: integer, format: int64}, duplicate: {type: boolean}}
        "413": *refused
        "429": *refused
        "503": *refused
        "507": *refused
        default: *refused
    delete:
      operationId: purge
      summary: Delete the messages that a filter chooses, or all, but for those that consumers hold
      description: With no filter it takes one step and makes no operation, so a repeated request purges again.
      parameters:
        - *byID
        - *byKey
        - *where
        - *state
        - *origin
        - *since
        - &most {name: limit, in: query, description: The most messages to act on, schema: {type: integer, format: int64, minimum: 1}}
        - &dryRun {name: dry_run, in: query, description: Change nothing, schema: {type: boolean}}
        - &operationName
          name: operation
          in: query
          description: Names the change, so that the same request can be repeated until it has ended
          schema: {type: string, pattern: "^[A-Za-z0-9._-]{1,64}$"}
        - &waitForEnd {name: wait, in: query, description: "How long to wait for its end; 1m, which is the most, by default", schema: *duration}
      responses: &changeResponses
        "200":
          description: It has ended, or was a dry run
          content: &change {application/json: {schema: {$ref: "#/components/schemas/Change"}}}
        "202":
          description: It goes on, and this is how far it has come
          content: *change
        default: *refused
  /v1/queues/{name}/pause:
    parameters: [*name]
    post: {operationId: pause, summary: Stop deliveries; publishing goes on, parameters: [*byKey], responses: *done}
  /v1/queues/{name}/resume:
    parameters: [*name]
    post: {operationId: resume, summary: Start deliveries again, parameters: [*byKey], responses: *done}
  /v1/queues/{name}/redrive:
    parameters: [*name]
    post:
      operationId: redrive
      summary: Send dead letters in this queue back to where they came from
      parameters: &returnParameters
        [*byID, *byKey, *where, *state, *origin, *since, *most, *dryRun, *operationName, *waitForEnd,
        &expired {name: expired, in: query, description: Also those whose time to live has ended, schema: {type: boolean}}]
      responses: *changeResponses
  /v1/queues/{name}/move:
    parameters: [*name]
    post:
      operationId: move
      summary: Move messages to another queue
      parameters:
        [*byID, *byKey, *where, *state, *origin, *since, *most, *dryRun, *operationName, *waitForEnd, *expired,
        {name: to, in: query, required: true, description: The other queue, schema: {type: string}}]
      responses: *changeResponses
  /v1/queues/{name}/replay:
    parameters: [*name]
    post:
      operationId: replay
      summary: Deliver again the acked messages that keep_acked holds
      parameters: *returnParameters
      responses: *changeResponses
  /v1/queues/{name}/keys:
    parameters: [*name]
    get:
      operationId: showKey
      summary: What one key holds, and what holds it back
      parameters: [{name: key, in: query, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "200":
          description: The key, which need have no messages
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: *refused
  /v1/messages/{id}:
    parameters: [{name: id, in: path, required: true, description: "A message's number, or its JMSMessageID", schema: {type: string}}]
    get:
      operationId: showMessage
      summary: Where a message is, and why
      responses:
        "200":
          description: Its copies, up to 100; a topic's message has one in each subscription
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/FoundMessage"}}}}
        default: *refused
  /v1/operations:
    get:
      operationId: listOperations
      summary: The changes that run or have lately ended, the latest first
      responses:
        "200":
          description: The operations
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Operation"}}}}
        default: *refused
  /v1/operations/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: showOperation
      summary: One operation
      parameters: [{name: wait, in: query, description: "How long to wait for its end, at most 1m", schema: *duration}]
      responses: &operationResponses
        "200":
          description: The operation
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        default: *refused
    delete:
      operationId: cancelOperation
      summary: Stop an operation where it is; what it has done stays done
      responses: *operationResponses
  /v1/topics/{name}/messages:
    parameters: [*name]
    post:
      operationId: publishToTopic
      summary: Publish a message to every matching subscription; never waits for room
      parameters: *publishParameters
      requestBody: *publishBody
      responses: *publishResponses

  /v1/quotas:
    get:
      operationId: listQuotas
      summary: The quotas, by name
      responses:
        "200":
          description: The quotas, without their hottest keys
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Quota"}}}}
        default: *refused
  /v1/quotas/{name}:
    parameters: [*name]
    get:
      operationId: showQuota
      summary: One quota with its hottest keys, or one key's balance
      parameters:
        - &counter {name: key, in: query, description: The key or user whose counter is meant, schema: {type: string}}
      responses:
        "200":
          description: The quota, or with key the balance. Nothing is spent
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Quota"}, {$ref: "#/components/schemas/Balance"}]}}}
        default: *refused
  /v1/quotas/{name}/reset:
    parameters: [*name]
    post:
      operationId: resetQuota
      summary: Forget what a counter has spent, or close a breaker
      parameters: [*counter]
      responses: *done
  /v1/quotas/{names}/acquire:
    parameters: [&names {$ref: "#/components/parameters/names"}]
    post:
      operationId: acquire
      summary: Take room in quotas, all of them or none
      parameters:
        - &key {name: key, in: query, description: For a quota that counts per key, schema: {type: string}}
        - &keyFor {name: key.NAME, in: query, description: "The key for the quota NAME, in place of key", schema: {type: string}}
        - &amount {name: "n", in: query, schema: {type: integer, format: int64, minimum: 1, default: 1}}
        - &amountFor
          name: n.NAME
          in: query
          description: The cost for the quota NAME, in place of n. With 0 it only has to have something left
          schema: {type: integer, format: int64, minimum: 0}
        - &wait {name: wait, in: query, description: "How long to wait in line, at most 1m", schema: *duration}
        - {name: reserve, in: query, description: "The costs are estimates, which the release of the permit corrects", schema: {type: boolean}}
      responses:
        "200":
          description: Granted; describes the tightest of the quotas
          content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}
        "429": *refused
        default: *refused
  /v1/quotas/{names}/check:
    parameters: [*names]
    get:
      operationId: check
      summary: Acquire, for a proxy that asks before it passes a request on
      parameters:
        - *key
        - *keyFor
        - {name: key_header, in: query, description: Take the key from this request header, schema: {type: string}}
        - {name: key_header.NAME, in: query, description: "The header with the key for the quota NAME", schema: {type: string}}
        - name: trusted
          in: query
          description: Prefixes or addresses of the proxies to skip in X-Forwarded-For or Forwarded
          schema: {type: array, items: {type: string}}
        - *amount
        - *amountFor
        - *wait
        - {name: refuse_with, in: query, description: The status of a refusal, schema: {type: integer, minimum: 400, maximum: 599, default: 429}}
      responses:
        "204": {description: Granted}
        "429": *refused
        default: *refused
  /v1/permits/{id}/release:
    parameters:
      - {name: id, in: path, required: true, description: The permit of a grant, schema: *count}
    post:
      operationId: release
      summary: Give back a permit of a concurrency quota or a breaker, or settle a reservation
      parameters:
        - {name: failed, in: query, description: The call failed, schema: {type: boolean}}
        - {name: abandoned, in: query, description: The call was never made, schema: {type: boolean}}
        - {name: used, in: query, description: What the reservation really cost, schema: &used {type: integer, format: int64, minimum: 0}}
        - {name: used.NAME, in: query, description: "What it cost of the quota NAME, in place of used", schema: *used}
      responses: *done

  /v1/plans:
    get:
      operationId: listPlans
      summary: The plans, by name
      responses:
        "200":
          description: The plans
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Plan"}}}}
        default: *refused
    patch:
      operationId: assignPlans
      summary: Put many keys on plans, or take them off
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: array
              items:
                type: object
                required: [key, plan]
                properties: {key: {type: string}, plan: {type: string, description: Empty to take the key off its plan}}
      responses: &assigned
        "200":
          description: Made
          content:
            application/json:
              schema:
                type: object
                required: [changed]
                properties: {changed: {type: integer, format: int64, description: The keys whose plan is now another}}
        default: *refused
  /v1/plans/{plan}/keys:
    parameters:
      - &plan {name: plan, in: path, required: true, description: The name of a plan, schema: {type: string}}
    get:
      operationId: listPlanKeys
      summary: A page of the keys on a plan, in order
      parameters:
        - {name: from, in: query, description: The next of the page before, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
      responses:
        "200":
          description: The keys
          content:
            application/json:
              schema:
                type: object
                required: [keys]
                properties:
                  keys: {type: array, items: {type: string}}
                  next: {type: string, description: Absent on the last page}
        default: *refused
  /v1/plans/{plan}/keys/{key}:
    parameters:
      - *plan
      - {name: key, in: path, required: true, description: A key or a user, schema: {type: string}}
    put:
      operationId: assignPlan
      summary: Put a key on a plan
      responses: *assigned
    delete:
      operationId: unassignPlan
      summary: Take a key off its plan
      responses: *assigned

  /v1/migration:
    get:
      operationId: showCheckpoint
      summary: The checkpoint from which sluice migrate resumes
      responses:
        "200":
          description: The checkpoint
          content:
            application/json:
              schema:
                type: object
                required: [version, state, max_message]
                properties:
                  version: {type: integer, description: 0 before the first migration}
                  state: {type: string}
                  max_message: {type: integer, description: The largest body that this node takes}
        default: *refused
    post:
      operationId: storeBatch
      summary: Store a batch of sluice migrate, and the next checkpoint with it
      description: The body is for sluice migrate of the same release. Unless it has the next version, it is refused with in_use.
      requestBody:
        required: true
        content: {application/msgpack: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: It is stored
          content: {application/json: {schema: {type: object, properties: {queue: {type: string}}}}}
        default: *refused

  /v1/policy:
    get:
      operationId: showPolicy
      summary: The cluster's policy
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [json, yaml], default: json}}
        - name: with_tag
          in: query
          description: Put the tag in the body too. JSON becomes an object with tag and policy, and YAML gains an if-match line
          schema: {type: boolean}
      responses:
        "200":
          description: The policy
          headers: &etag
            ETag: {description: The tag of the whole policy as the request leaves it, schema: {type: string}}
          content: &policy
            application/json: {schema: {$ref: "#/components/schemas/Policy"}}
            application/yaml: {schema: {$ref: "#/components/schemas/Policy"}}
        default: *refused
    put:
      operationId: applyPolicy
      summary: Make the policy match a file
      parameters: &conditional
        - *dryRun
        - {name: If-Match, in: header, description: Refuse with 412 and policy_changed unless the policy has one of these tags, schema: {type: string}}
        - {name: if_match, in: query, description: In place of If-Match, schema: {type: string}}
      requestBody: {required: true, content: *policy}
      responses: &changed
        "200":
          description: The settings that differ
          headers: *etag
          content: {application/json: {schema: {$ref: "#/components/schemas/PolicyChanges"}}}
        default: *refused
    patch:
      operationId: changePolicy
      summary: Make one atomic change; deleting and unsetting come before setting
      parameters: *conditional
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PolicyChange"}}}
      responses: *changed
  /v1/schedules:
    get:
      operationId: listSchedules
      summary: The policy's schedules and how far each has come, by name
      responses:
        "200":
          description: The schedules
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}
        default: *refused

components:
  securitySchemes:
    login: {type: http, scheme: basic, description: Needed once the cluster has users}

  parameters:
    name: {name: name, in: path, required: true, description: Dotted words; a durable subscription is NAME@TOPIC, schema: {type: string}}
    names: {name: names, in: path, required: true, description: Quotas, schema: {type: array, items: {type: string}}}

  responses:
    Status:
      description: It is so
      content: {application/json: {schema: {type: object, required: [status], properties: {status: &text {type: string}}}}}
    Done:
      description: Done
      content: {application/json: {schema: {type: object}}}
    Refusal:
      description: Refused; match on code, which is the same on every protocol
      headers:
        Retry-After: {description: "Seconds, rounded up, if waiting will help", schema: {type: integer}}
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties:
              code: {type: string, example: quota_exceeded}
              message: *text
              limit: {type: string, description: "The quota, queue or meter that had no room"}
              retry_after_ms: *count

  schemas:
    Duration: {type: string, example: 30s}
    Meter:
      type: object
      required: [used, limit]
      properties: {used: *count, limit: {type: integer, format: int64, description: 0 means none}}
    Cluster:
      type: object
      required: [leader, nodes]
      properties:
        leader: {type: string, description: Empty if there is none}
        term: *count
        nodes:
          type: array
          items:
            type: object
            required: [name, role, healthy]
            properties:
              name: *text
              id: *text
              address: {type: string, description: Of its peer port}
              role: {type: string, enum: [leader, follower, non-voter, joining]}
              healthy: &flag {type: boolean}
              applied: *count
              lag: *count
              version: *text
              level: *count
              tags: {type: object, nullable: true, additionalProperties: *text}
              condition:
                type: string
                enum: [sound, unsure, damaged, rebuilding, stalled, disputed]
                description: Of its copy of the data. Absent if it does not answer or is too old to say; the counts below then mean nothing
              detail: {type: string, description: "What is wrong, and how far the repair has come"}
              repairs: {type: integer, format: int64, description: Over all its starts}
              last_repair:
                type: object
                required: [at, cause]
                properties: {at: {type: string, format: date-time}, cause: *text}
              scrubs: {type: integer, format: int64, description: Full checks of its files since it started}
              scrub_age_seconds: {type: integer, format: int64, description: "Since the last scrub ended or, before the first, since it started"}
    Usage:
      type: object
      required: [store, temp, memory]
      properties:
        store: &meter {$ref: "#/components/schemas/Meter"}
        temp: *meter
        metadata:
          type: object
          description: What is stored beside messages. The limit of a kind is what the others leave it
          properties: {used: *count, limit: *count, queues: *meter, dedup_ids: *meter, quota_keys: *meter, producers: *meter}
        memory:
          type: object
          properties: {used: *count, limit: *count, producers: *meter, consumers: *meter}
        disk:
          type: object
          properties: {free: *count, reserve: *count}
        acked: {type: integer, format: int64, description: "The bytes that keep_acked holds, in room that the store has to spare"}
        erasing: {type: boolean, description: This node's files may still hold purged messages}
        warnings: &texts {type: array, items: *text}
    Queue:
      type: object
      required: [name, ready, delayed, unacked, consumers, bytes]
      properties:
        name: *text
        kind: {type: string, enum: [queue, durable, subscriber]}
        topic: *text
        ready: *count
        delayed: {type: integer, format: int64, description: Includes waiting retries}
        unacked: *count
        consumers: *count
        bytes: *count
        paused: *flag
        paused_keys: {type: array, items: *text, description: Left out of a list of queues}
        kept: {type: integer, format: int64, description: The acked messages that keep_acked holds}
        published: *count
        delivered: *count
        acked: *count
        failed: *count
        dead: *count
        expired: *count
        dropped: *count
        policy: &settings {$ref: "#/components/schemas/Settings"}
    Message:
      type: object
      required: [id, state, body, size]
      properties: &message
        id: *count
        state: *states
        key: *text
        headers: {type: object, additionalProperties: *text}
        body: {type: string, description: Cut at 64 KiB; empty if it is not text}
        body_base64: {type: string, format: byte}
        size: *count
        priority: *count
        non_persistent: *flag
        published: &moment {type: string, format: date-time}
        due: *moment
        expires: *moment
        attempts: *count
        origin: {type: string, description: The queue in which it failed}
        reason: {type: string, description: Why its last attempt failed}
        dead: {type: boolean, description: It is a dead letter}
        holder: {type: string, description: The consumer that has had it since leased}
        leased: *moment
        acked_by: *text
        acked: *moment
        next: {type: string, description: On the last message of a page that may have another; pass it as after}
        jms:
          type: object
          description: For a message that was sent over OpenWire or STOMP
          required: [id, form]
          properties:
            id: {type: string, description: Its JMSMessageID}
            form: {type: string, description: "text, bytes, map, object, stream or empty"}
            properties: {type: object, additionalProperties: true}
            map: {type: object, description: The body of a MapMessage, additionalProperties: true}
    FoundMessage:
      type: object
      required: [queue, id, state, body, size, held_back]
      properties:
        <<: *message
        queue: *text
        held_back: &barriers {type: array, items: {$ref: "#/components/schemas/Barrier"}}
    Barrier:
      type: object
      description: One thing that keeps a message, or a key's messages, from being finished
      required: [cause, message]
      properties:
        cause:
          type: string
          enum: [held, dead, retry, delayed, paused, key_paused, no_consumers, key_postponed, ordered, key_owner, key_throttled,
            breaker, quota, selector, backlog]
        message: *text
        until: {type: string, format: date-time, description: "When it ends by itself, if that is known"}
        command: {type: string, description: "A remedy, for a POSIX shell"}
    Key:
      type: object
      required: [queue, key, ready, delayed, unacked, bytes, paused, held_back]
      properties:
        queue: *text
        key: *text
        ready: *count
        delayed: *count
        unacked: *count
        bytes: *count
        limit: {type: integer, format: int64, description: "The queue's key_limit, or 0"}
        paused: *flag
        oldest: {type: string, format: date-time, description: When the first of its ready messages was published}
        held_back: *barriers
        elsewhere:
          type: array
          description: What the key has waiting in the queue's retry queue and dead-letter queue
          items:
            type: object
            required: [queue, messages]
            properties: {queue: *text, messages: *count, retries: *flag}
    Operation:
      type: object
      required: [action, queue, state, matched, done, held, expired, direct]
      properties: &operation
        operation: {type: string, description: "Its name; absent for a dry run, and for a change that took one step"}
        action: {type: string, enum: [purge, redrive, move, replay]}
        queue: *text
        to: *text
        filter: &textByName {type: object, additionalProperties: *text}
        user: *text
        state: {type: string, enum: [running, done, stopped, dry_run]}
        started: *moment
        ended: *moment
        examined: {type: integer, format: int64, description: "The messages looked at so far, of about total"}
        total: *count
        matched: {type: integer, format: int64, description: "The sum of done, held, expired and direct"}
        done: {type: integer, format: int64, description: Acted on}
        held: {type: integer, format: int64, description: "Left, as consumers hold them"}
        expired: {type: integer, format: int64, description: "Left, as they have expired and were not asked for"}
        direct: {type: integer, format: int64, description: "Left, as they were published here and have no origin"}
        forgotten: {type: integer, format: int64, description: The acked messages that a purge took too}
        code: {type: string, description: Why it was stopped}
        message: *text
    Change:
      type: object
      description: An operation, with done repeated under the route's own word
      required: [action, queue, state, matched, done, held, expired, direct]
      properties:
        <<: *operation
        purged: *count
        redriven: *count
        moved: *count
        replayed: *count
    Explanation:
      type: object
      required: [queue, findings]
      properties:
        queue: *text
        ready: *count
        delayed: *count
        unacked: *count
        window_seconds: {type: number, description: What the rates are averaged over}
        in_per_sec: &number {type: number}
        out_per_sec: *number
        failed_per_sec: *number
        oldest_seconds: {type: number, description: Since the oldest ready or unacked message was published}
        drain_seconds: {type: number, description: Until it is empty; absent unless it shrinks}
        limit_seconds: {type: number, description: Until it reaches limit; absent unless it grows}
        limit: *text
        metadata: *meter
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        consumer_count: *count
        consumers:
          type: array
          description: The 50 that hold the most
          items:
            type: object
            properties:
              node: *text
              client: *text
              user: *text
              protocol: *text
              remote: *text
              connection: {type: string, description: The id of its connection}
              oldest_id: {type: integer, format: int64, description: The first message that it holds}
              held_seconds: {type: number, description: How long it has held that one}
              paced: {type: boolean, description: "It reports when it starts a message; otherwise that is inferred"}
              selective: {type: boolean, description: It has a selector}
              prefetch: *count
              workers: *count
              running: *count
              buffered: *count
              max_unacked: {type: integer, description: "Its node's --max-unacked, if it holds that many"}
              running_seconds: *number
              buffered_seconds: *number
              window_seconds: *number
              finished: {type: integer, format: int64, description: Attempts that ended within the window}
              work_seconds: {type: number, description: Their mean time}
              spread_seconds: {type: number, description: Its standard deviation}
              usual_seconds: {type: number, description: The mean time since it subscribed}
              ever_finished: *flag
              turn_seconds: {type: number, description: "The time of an attempt among few, divided by its place among them"}
              failures: {type: integer, format: int64, description: Since its last ack}
              last_failure: *text
              held_back: {type: boolean, description: Its rollback waits for a delivery quota or a breaker}
              crowd:
                type: object
                description: The consumers that its process has on the queue, if it speaks OpenWire or STOMP
                properties:
                  process: *text
                  busy: {type: integer, description: Those that hold a message}
                  finishes: {type: integer, description: How many of their latest finishes are counted}
                  bunched: {type: integer, description: Those that came within a third of the mean gap}
                  work_seconds: {type: number, description: The mean time that they took}
                  gap_seconds: {type: number, description: The mean time between them}
                  silence_seconds: {type: number, description: The time since the last}
                  early: {type: integer, format: int64, description: How often one finished well before a round of all was over}
        blocked:
          type: array
          description: Producers that wait for room, and the latest to be refused it
          items:
            type: object
            properties:
              node: *text
              client: *text
              user: *text
              protocol: *text
              remote: *text
              code: *text
              limit: *text
              key: {type: string, description: The one that has reached the queue's key_limit}
              message: *text
              waiting: *count
              refused: *count
              seconds: *number
        keys:
          type: array
          description: The longest lanes
          items:
            type: object
            properties: {key: *text, ready: *count, oldest_seconds: *number, paused: *flag, breaker: &breaker {type: string, enum: [closed, open, half-open]}}
    Finding:
      type: object
      required: [cause, evidence, remedy]
      properties:
        cause:
          type: string
          enum: [no_quorum, producers_blocked, paused, keys_paused, in_doubt, no_consumers, breaker_open, metadata_full, failing_handlers,
            fanning_out, unacked_limit, stuck_consumer, delivery_quota, prefetch_hoarding, serialized_handler, hot_key, too_few_consumers,
            backlog_growing, backlog_standing]
        evidence: {type: string, description: What was measured}
        advice: *text
        remedy: {type: string, description: A line for a POSIX shell}
        consumers_needed: *count
        limit: *text
        origin: {type: string, description: Where the quota or the breaker is that of the queue which the retries came from}
        key: {type: string, description: Where the cause is one key}
        message_id: {type: integer, format: int64, description: Where the cause is one message}
        connection: {type: string, description: Where the cause is one connection}
        open_breakers: {type: integer, description: For a queue that has a breaker for each key}
    Quota:
      type: object
      required: [name, rule, admitted, refused]
      properties:
        name: *text
        rule: *settings
        admitted: *count
        refused: {type: integer, format: int64, description: Since each node's start}
        would_refuse: {type: integer, format: int64, description: What only shadow mode admitted}
        waiting: {type: integer, description: The sum of the next three}
        waiting_callers: *count
        held_messages: {type: integer, description: Messages whose delivery it holds back}
        blocked_publishes: {type: integer, description: "Publishes that wait for it, on any node"}
        queues:
          type: array
          description: The 20 with the most waiting, among those that the user may view
          items:
            type: object
            properties: {queue: *text, held_messages: *count, blocked_publishes: *count}
        keys_hidden: {type: boolean, description: "Fingerprints stand for the keys of hottest and of overrides, as the user is no admin of the quota"}
        limit: &limit {type: integer, format: int64, description: The most that is left at any time; it follows the backend if the quota is adaptive}
        remaining: *count
        used: &spent {type: integer, format: int64, description: Above limit after an overdraft or an overrun}
        reset_ms: &reset {type: integer, format: int64, description: How long until all of limit is left}
        state: *breaker
        hottest:
          type: array
          items:
            type: object
            properties:
              key: *text
              admitted: *count
              refused: *count
              remaining: *count
              state: *breaker
              plan: *text
              unlimited: {type: boolean, description: Its rule refuses nothing}
              closed: {type: boolean, description: Its rule admits nothing}
    Balance:
      type: object
      required: [name, key]
      properties:
        name: *text
        key: *text
        plan: {type: string, description: "The key's plan, if the quota has it"}
        overridden: {type: boolean, description: "The key has an override, which goes before any plan but one of 0"}
        rate: *text
        limit: *limit
        remaining: *count
        used: *spent
        reset_ms: *reset
        unlimited: {type: boolean, description: "The key has no limit, and so no numbers"}
        state: *breaker
    Plan:
      type: object
      required: [name, keys, quotas]
      properties:
        name: *text
        keys: *count
        quotas: {type: array, items: *text, description: Those that have the plan}
    Grant:
      type: object
      required: [quota, limit, remaining]
      properties:
        quota: *text
        limit: *count
        remaining: *count
        reset_ms: *count
        permit: {type: integer, format: int64, description: To be released; absent if there is nothing to release}
    Settings:
      type: object
      description: Keys of the policy file, as docs/policy.md lists them
      additionalProperties: true
      example: {key_header: merchant, key_limit: 10MiB, keep_acked: 24h, delete_after_idle: 1h, on_expiry: dead_letter}
    Schedule:
      type: object
      description: It has either cron and time_zone or every, and either queue or topic
      required: [name, published, missed]
      properties:
        name: *text
        cron: *text
        time_zone: *text
        every: *duration
        queue: *text
        topic: *text
        next: {type: string, format: date-time, description: In the past while the schedule is behind}
        last: {type: string, format: date-time, description: The latest occurrence that was published}
        last_id: *count
        published: *count
        missed: *count
        blocked: {type: string, description: What keeps the next occurrence from being published}
        last_refusal: {type: object, properties: {at: *moment, code: *text, limit: *text, message: *text}}
    Connection:
      type: object
      required: [id, node, protocol, remote, since]
      properties:
        id: *text
        node: *text
        client: *text
        user: *text
        protocol: *text
        remote: *text
        since: *moment
        consumer_count: *count
        consumers:
          type: array
          description: Those that hold the most
          items: {type: object, properties: {queue: *text, browser: *flag, unacked: *count, unacked_bytes: *count}}
        unacked: *count
        unacked_bytes: *count
        permits: *count
        blocked_publishes: *count
        blocked_bytes: *count
        temporary_count: *count
        temporaries:
          type: array
          description: The first of the queues and topics that end with it
          items: {type: object, properties: {name: *text, topic: *flag}}
    ConnectionPage:
      type: object
      required: [connections, total, silent]
      properties:
        connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}
        next: {type: string, description: Absent on the last page}
        total: {type: integer, description: "The connections of all the nodes that answered, whatever was asked for"}
        silent:
          type: array
          description: The nodes whose connections are missing
          items: {type: object, properties: {node: *text, why: *text}}
    TransactionPage:
      type: object
      required: [transactions]
      properties:
        next: {type: string, description: Absent on the last page}
        transactions:
          type: array
          items:
            type: object
            required: [xid, state, prepared]
            properties:
              xid: {type: string, description: "The format in decimal, then the global id and the qualifier in hexadecimal", example: "131077:0a1f:01"}
              state: {type: string, enum: [prepared, heuristic_commit, heuristic_rollback]}
              user: *text
              client: *text
              prepared: *moment
              messages: *count
              bytes: *count
              acks: *count
              to: *texts
              from: *texts
    Decided:
      type: object
      required: [xid, state]
      properties:
        xid: *text
        state: {type: string, enum: [heuristic_commit, heuristic_rollback, committed, rolled_back]}
        messages: *count
        acks: *count
    AuditPage:
      type: object
      required: [records]
      properties:
        next: {type: integer, format: int64, description: Absent on the last page}
        records:
          type: array
          items:
            type: object
            required: [id, time, user, address, action, subject, target, result]
            properties:
              id: *count
              time: *moment
              user: {type: string, description: "Empty for one who gave no name, and for a failed login"}
              address: *text
              protocol: *text
              node: *text
              action: {type: string, description: "Such as purge, change_policy, reset_quota, set_plan, unset_plan or import_plans; docs/security.md lists them all", example: purge}
              subject: {type: string, description: "The kind of thing that target names, such as queue, policy, quota or plan", example: queue}
              target: *text
              result: {type: string, description: "done, unfinished, failed, or the code of the error that stopped the act"}
              details: *textByName
              counts: {type: object, additionalProperties: *count}
              changes: &differences
                type: array
                items:
                  type: object
                  properties:
                    section: &section {type: string, enum: [usage, queues, quotas, schedules]}
                    name: *text
                    plan: *text
                    override: *text
                    key: *text
                    old: *text
                    new: *text
              omitted: {type: integer, description: The details and changes for which the record had no room}
    User:
      type: object
      required: [name, rights]
      properties: {name: *text, rights: {$ref: "#/components/schemas/Rights"}}
    Rights:
      type: object
      description: The name patterns over which each right is granted
      properties: {publish: *texts, consume: *texts, read: *texts, acquire: *texts, view: *texts, admin: *texts}
    Policy:
      type: object
      properties:
        usage: *settings
        queues: {type: object, description: By name or pattern, additionalProperties: *settings}
        quotas: {type: object, additionalProperties: *settings}
        schedules: {type: object, description: With the keys that docs/schedules.md lists, additionalProperties: *settings}
    PolicyChange:
      type: object
      properties:
        replace: *flag
        set: {$ref: "#/components/schemas/Policy"}
        unset:
          type: array
          items:
            type: object
            properties: {section: *section, name: *text, plan: *text, override: *text, key: *text}
        delete_queues: *texts
        delete_quotas: *texts
        delete_schedules: *texts
    PolicyChanges:
      type: object
      required: [changes, dry_run]
      properties:
        changes: *differences
        dry_run: *flag
        tag: {type: string, description: The ETag without its quotes}
        warnings: *texts
