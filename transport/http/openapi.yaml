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
      summary: A queue's first messages, without taking them
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}}
      responses:
        "200":
          description: The ready ones key by key, then the delayed and the unacked
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Message"}}}}
        default: *refused
    post:
      operationId: publishToQueue
      summary: Publish a message; never waits for room
      parameters: &publishParameters
        - {name: key, in: query, description: The message's lane, schema: {type: string}}
        - {name: header, in: query, description: NAME=VALUE, schema: {type: array, items: {type: string}}}
        - {name: priority, in: query, description: The highest goes first, schema: {type: integer, minimum: 0, maximum: 9, default: 4}}
        - {name: delay, in: query, schema: &duration {$ref: "#/components/schemas/Duration"}}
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
      summary: Delete a queue's ready and delayed messages
      responses:
        "200":
          description: How many there were
          content: {application/json: {schema: {type: object, required: [purged], properties: {purged: *count}}}}
        default: *refused
  /v1/queues/{name}/pause:
    parameters: [*name]
    post: {operationId: pause, summary: Stop deliveries; publishing goes on, responses: *done}
  /v1/queues/{name}/resume:
    parameters: [*name]
    post: {operationId: resume, summary: Start deliveries again, responses: *done}
  /v1/queues/{name}/redrive:
    parameters: [*name]
    post:
      operationId: redrive
      summary: Send the dead letters in this queue back to where they came from
      responses:
        "200":
          description: How many were moved
          content: {application/json: {schema: {type: object, required: [redriven], properties: {redriven: *count}}}}
        default: *refused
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
      summary: One quota, with its hottest keys
      responses:
        "200":
          description: The quota
          content: {application/json: {schema: {$ref: "#/components/schemas/Quota"}}}
        default: *refused
  /v1/quotas/{names}/acquire:
    parameters: [&names {$ref: "#/components/parameters/names"}]
    post:
      operationId: acquire
      summary: Take room in quotas, all of them or none
      parameters:
        - &key {name: key, in: query, description: For a quota that counts per key, schema: {type: string}}
        - &amount {name: "n", in: query, schema: {type: integer, format: int64, minimum: 1, default: 1}}
        - &wait {name: wait, in: query, description: "How long to wait in line, at most 1m", schema: *duration}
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
        - {name: key_header, in: query, description: Take the key from this request header, schema: {type: string}}
        - *amount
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
      summary: Give back a permit of a concurrency quota or a breaker
      parameters:
        - {name: failed, in: query, description: The call failed, schema: {type: boolean}}
        - {name: abandoned, in: query, description: The call was never made, schema: {type: boolean}}
      responses: *done

  /v1/policy:
    get:
      operationId: showPolicy
      summary: The cluster's policy
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [json, yaml], default: json}}
      responses:
        "200":
          description: The policy
          content: &policy
            application/json: {schema: {$ref: "#/components/schemas/Policy"}}
            application/yaml: {schema: {$ref: "#/components/schemas/Policy"}}
        default: *refused
    put:
      operationId: applyPolicy
      summary: Make the policy match a file
      parameters: [&dryRun {name: dry_run, in: query, description: Change nothing, schema: {type: boolean}}]
      requestBody: {required: true, content: *policy}
      responses: &changed
        "200":
          description: The settings that differ
          content: {application/json: {schema: {$ref: "#/components/schemas/PolicyChanges"}}}
        default: *refused
    patch:
      operationId: changePolicy
      summary: Make one atomic change; deleting and unsetting come before setting
      parameters: [*dryRun]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PolicyChange"}}}
      responses: *changed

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
      properties:
        id: *count
        state: {type: string, enum: [ready, delayed, unacked]}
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
        reason: *text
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
              message: *text
              waiting: *count
              refused: *count
              seconds: *number
        keys:
          type: array
          description: The longest lanes
          items:
            type: object
            properties: {key: *text, ready: *count, oldest_seconds: *number, breaker: &breaker {type: string, enum: [closed, open, half-open]}}
    Finding:
      type: object
      required: [cause, evidence, remedy]
      properties:
        cause:
          type: string
          enum: [no_quorum, producers_blocked, paused, no_consumers, breaker_open, metadata_full, failing_handlers,
            fanning_out, unacked_limit, stuck_consumer, delivery_quota, prefetch_hoarding, serialized_handler, hot_key, too_few_consumers]
        evidence: {type: string, description: What was measured}
        advice: *text
        remedy: {type: string, description: A line for a POSIX shell}
        consumers_needed: *count
        limit: *text
    Quota:
      type: object
      required: [name, rule, admitted, refused]
      properties:
        name: *text
        rule: *settings
        admitted: *count
        refused: {type: integer, format: int64, description: Since each node's start}
        would_refuse: {type: integer, format: int64, description: What only shadow mode admitted}
        waiting: *count
        remaining: *count
        state: *breaker
        hottest:
          type: array
          items:
            type: object
            properties: {key: *text, admitted: *count, refused: *count, remaining: *count, state: *breaker}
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
    User:
      type: object
      required: [name, rights]
      properties: {name: *text, rights: {$ref: "#/components/schemas/Rights"}}
    Rights:
      type: object
      description: The name patterns over which each right is granted
      properties: {publish: *texts, consume: *texts, acquire: *texts, view: *texts, admin: *texts}
    Policy:
      type: object
      properties:
        usage: *settings
        queues: {type: object, description: By name or pattern, additionalProperties: *settings}
        quotas: {type: object, additionalProperties: *settings}
    PolicyChange:
      type: object
      properties:
        replace: *flag
        set: {$ref: "#/components/schemas/Policy"}
        unset:
          type: array
          items:
            type: object
            properties: {section: &section {type: string, enum: [usage, queues, quotas]}, name: *text, override: *text, key: *text}
        delete_queues: *texts
        delete_quotas: *texts
    PolicyChanges:
      type: object
      required: [changes, dry_run]
      properties:
        changes:
          type: array
          items:
            type: object
            properties: {section: *section, name: *text, override: *text, key: *text, old: *text, new: *text}
        dry_run: *flag
        warnings: *texts
