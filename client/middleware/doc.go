// Package middleware puts a Sluice quota in front of an HTTP handler, an HTTP client or a
// function, in one line each. Package grpcguard does it for a gRPC server.
//
//	cluster, err := middleware.Connect("n1,n2,n3") // or any *client.Client
//	...
//	http.ListenAndServe(":8080", middleware.New(cluster, "api").Handler(mux, middleware.RemoteIP))
//
// A [Guard] asks the cluster before each call, gives back the permits of concurrency quotas
// and breakers with the call's outcome, and decides what happens while the cluster cannot be
// reached. The rules themselves are the cluster's policy. [KeyFor] and [CostFor] give one of its
// quotas a key or a cost of its own, and [Reserve] an estimate that the call corrects with [Used].
//
// We turned down fetching tokens ahead in batches. It would save a round trip per call, but
// tokens that sit in a process can be spent together later, beyond the quota's stated bound.
package middleware
