openapi: 3.0.3
info:
  title: hitring
  version: "1"
  description: |
    Counts hits, limits them and reads them back, for the counters that `hitring serve` was started with.
    A query parameter that is unknown, repeated or empty is a 400. Every error is an Error in JSON,
    also the 404 for another path, the 405 for another method and the 414 for a path and query over
    16 KiB. Whatever takes GET also takes HEAD.
security:
  - token: []
  - {} # when the server was started without one
paths:
  /v1/hits:
    post:
      operationId: addHits
      summary: Count a hit, or a batch whole or not at all
      description: |
        Hits are held in memory and flushed in the background, so they are taken while Redis is away.
        The body is read as JSON whatever its Content-Type, and may have Content-Encoding gzip. It is
        at most 8 MiB, packed or unpacked. After an error response nothing was counted.
      parameters:
        - $ref: "#/components/parameters/counter"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Hit"
                - { type: array, maxItems: 100000, items: { $ref: "#/components/schemas/Hit" } }
      responses:
        "204": { description: Every hit was taken. }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "413": { $ref: "#/components/responses/TooMuch" }
        "415": { $ref: "#/components/responses/OtherEncoding" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/allow:
    post:
      operationId: allow
      summary: Admit and count hits if every rule has room
      description: |
        An array passes whole or not at all. Asks for the same key and counter must agree on n; their
        hits count once, and they share one decision and ticket. After an error response nothing was
        counted. While Redis is away the server's --on-outage decides, and the answer is degraded.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Ask"
                - { type: array, minItems: 1, maxItems: 32, items: { $ref: "#/components/schemas/Ask" } }
      responses:
        "200":
          description: The decision, also if it is a refusal. For an array it is the one that binds.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Decision" }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "413": { $ref: "#/components/responses/TooMuch" }
        "415": { $ref: "#/components/responses/OtherEncoding" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/adjust:
    post:
      operationId: adjust
      summary: Set what an admission really cost, once, through any server
      description: To repeat a request is safe, and is the right answer to a 503 or a lost response.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [ticket, n]
              properties:
                ticket: { type: string }
                n: { $ref: "#/components/schemas/Hits" }
      responses:
        "204": { description: The admission costs n in place of what it asked for. }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "409": { $ref: "#/components/responses/TicketUsed" }
        "410": { $ref: "#/components/responses/TicketExpired" }
        "413": { $ref: "#/components/responses/TooMuch" }
        "415": { $ref: "#/components/responses/OtherEncoding" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/reset:
    post:
      operationId: reset
      summary: Take away the hits of a key, or of all keys with a prefix
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              oneOf: [{ required: [key] }, { required: [match] }]
              properties:
                key: { $ref: "#/components/schemas/Key" }
                match: { $ref: "#/components/schemas/Key" }
                counter: { $ref: "#/components/schemas/Counter" }
      responses:
        "204": { description: Redis has the reset. }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "413": { $ref: "#/components/responses/TooMuch" }
        "415": { $ref: "#/components/responses/OtherEncoding" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/gate:
    get:
      operationId: gate
      summary: Admit and count one request, for a reverse proxy
      description: The key is the last address in X-Forwarded-For, which the proxy must write, unless header is given.
      security:
        - gateToken: []
        - {} # when the server was started without a token
      parameters:
        - $ref: "#/components/parameters/counter"
        - { name: rules, in: query, required: true, schema: { $ref: "#/components/schemas/Rules" } }
        - { name: token, in: query, description: The server's HITRING_GATE_TOKEN., schema: { type: string } }
        - { name: header, in: query, description: The header that holds the key. The proxy must set it., schema: { type: string } }
        - { name: trust, in: query, description: "The networks of proxies further out, with commas between them.", schema: { type: string } }
        - { name: scope, in: query, description: "A name for this limit. The key is then SCOPE|KEY.", schema: { type: string } }
        - { name: status, in: query, description: The status of a refusal., schema: { type: integer, enum: [429, 403], default: 429 } }
      responses:
        "204":
          description: The request may pass.
          headers:
            X-RateLimit-Limit: &integer { required: true, schema: { type: integer } }
            X-RateLimit-Remaining: *integer
            X-RateLimit-Reset: *integer
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403":
          description: A refusal with status=403, which has the headers of a 429 and no body; or else an Error, as on other paths.
        "404": { $ref: "#/components/responses/NoCounter" }
        "429":
          description: The request is over a limit.
          headers:
            Retry-After: *integer
            X-RateLimit-Limit: *integer
            X-RateLimit-Remaining: *integer
            X-RateLimit-Reset: *integer
          content:
            text/plain: {}
        5XX:
          description: The last entry of X-Forwarded-For is no address (500), or the counter cannot be used (503).
  /v1/count:
    get:
      operationId: getCount
      summary: The hits in a window or range
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/zone"
      responses:
        "200":
          description: All that any server has flushed, and this server's unflushed hits.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [count]
                properties:
                  count: { $ref: "#/components/schemas/Count" }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/series:
    get:
      operationId: getSeries
      summary: The hits in a window or range, step by step
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/zone"
        - name: step
          in: query
          description: |
            A length of time, or hour, day, week or month. Steps follow the zone's calendar, except that
            a length in a window without a zone counts from the Unix epoch. The default gives about 120
            steps; the limit is 10,000.
          schema: { type: string, example: 10s }
      responses:
        "200":
          description: The steps, oldest first and with no gaps.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Series" }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/top:
    get:
      operationId: getTop
      summary: The keys with the most hits
      description: Exact, and so it reads every key of the window or range.
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/zone"
        - { name: n, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 10 } }
      responses:
        "200":
          description: Most hits first, with ties in order of key.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [top]
                properties:
                  top: { type: array, items: { $ref: "#/components/schemas/Entry" } }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/export:
    get:
      operationId: export
      summary: Every key of a window or range, as a stream
      description: |
        It needs HTTP/1.1 or later. If it fails part way, the body ends with a line that is neither CSV
        nor JSON, and the transfer is broken off.
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/zone"
        - { name: format, in: query, schema: { type: string, enum: [csv, jsonl], default: csv } }
      responses:
        "200":
          description: Each key once, in no order. CSV has the columns key, count and key_base64, and JSON lines an Entry each.
          content:
            text/csv: {}
            application/jsonl: {}
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/servers:
    get:
      operationId: getServers
      summary: The servers that write to the counter
      parameters:
        - $ref: "#/components/parameters/counter"
      responses:
        "200":
          description: The servers, by host.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [servers]
                properties:
                  servers: { type: array, items: { $ref: "#/components/schemas/Server" } }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/dashboard:
    get:
      operationId: getDashboard
      summary: What the dashboard shows
      description: For the embedded page alone. Its shape may change with any release.
      parameters:
        - $ref: "#/components/parameters/counter"
        - { name: key, in: query, description: The key to chart. The default is all keys., schema: { type: string } }
        - { name: window, in: query, description: One of the answer's windows., schema: { type: string } }
        - { name: first, in: query, description: The first day to show in place of a window., schema: { type: string, format: date } }
        - { name: last, in: query, description: The last one. The default is today., schema: { type: string, format: date } }
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/zone"
      responses:
        "200":
          description: The latest refresh, which all viewers share.
          content:
            application/json:
              schema:
                type: object
                required: [name, counters, windows, now, overview, chart]
                properties:
                  name: { type: string }
                  counters: { type: array, items: { type: string } }
                  windows: { type: array, items: { type: string } }
                  window: { type: string }
                  now: { type: string, format: date-time }
                  overview: { type: object }
                  chart: { $ref: "#/components/schemas/Series" }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "404": { $ref: "#/components/responses/NoCounter" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/counters:
    get:
      operationId: getCounters
      summary: The counters that a request can name
      responses:
        "200":
          description: The names, in order.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [counters]
                properties:
                  counters: { type: array, items: { type: string } }
                  default: { type: string, description: The counter of a request that names none. }
        "400": { $ref: "#/components/responses/BadInput" }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /metrics:
    get:
      operationId: getMetrics
      summary: This server's metrics, for Prometheus
      responses:
        "200":
          description: The Prometheus text format.
          content:
            text/plain:
              schema: { type: string }
        "401": { $ref: "#/components/responses/NoToken" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
  /livez:
    get:
      operationId: getAlive
      summary: Whether the process answers, with or without Redis
      security: []
      responses:
        "200": { $ref: "#/components/responses/Healthy" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
  /readyz:
    get:
      operationId: getReady
      summary: Whether Redis answers
      security: []
      responses:
        "200": { $ref: "#/components/responses/Healthy" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /healthz:
    get:
      operationId: getHealth
      summary: The same as /readyz
      security: []
      responses:
        "200": { $ref: "#/components/responses/Healthy" }
        "403": { $ref: "#/components/responses/OtherOrigin" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml:
              schema: { type: object }
        "403": { $ref: "#/components/responses/OtherOrigin" }
  /:
    get:
      operationId: getPage
      summary: The dashboard, whose other files are under /assets/
      security: []
      responses:
        "200":
          description: The page. It holds no counts, and asks for the token if there is one.
          content:
            text/html: {}
        "403": { $ref: "#/components/responses/OtherOrigin" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "The server's token or, for a GET, its token for reading." }
    gateToken: { type: apiKey, in: query, name: token }
  parameters:
    counter:
      name: counter
      in: query
      description: One of /v1/counters. The default is the server's first --name; with --all alone there is none.
      schema: { $ref: "#/components/schemas/Counter" }
    key:
      name: key
      in: query
      description: Any 1 to 1,024 bytes, percent-encoded. Give either this or all.
      schema: { type: string, minLength: 1, maxLength: 1024 }
    match:
      name: match
      in: query
      description: Only the keys that begin with this text, which is never a pattern. It takes reading every key.
      schema: { type: string, minLength: 1, maxLength: 1024 }
    all:
      name: all
      in: query
      description: All keys together.
      schema: { type: boolean, enum: [true] }
    window:
      name: window
      in: query
      description: Such as 90s, 5m, 1h or 7d, up to the retention. It ends with the current slot. Give either this or from.
      schema: { type: string, example: 5m }
    from:
      name: from
      in: query
      description: Where a range begins. A date, a date and time, RFC 3339, Unix seconds, today, yesterday, or such as "2h ago".
      schema: { type: string, example: 2027-03-14 09:30 }
    to:
      name: to
      in: query
      description: The range stops just before this. The default is now.
      schema: { type: string, example: today }
    zone:
      name: zone
      in: query
      description: The zone of from, to and a series' steps, as a name or an offset. The default is UTC.
      schema: { type: string, example: Asia/Kolkata }
  responses:
    Healthy:
      description: It does.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [status]
            properties:
              status: { type: string, enum: [ok] }
    BadInput:
      description: The request is malformed, or a key, number, time or window is out of range.
      content: &error
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NoToken:
      description: The token is missing or wrong.
      headers:
        WWW-Authenticate: { required: true, schema: { type: string } }
      content: *error
    OtherOrigin:
      description: The request is from a page on another origin, or would count with the token that only reads, or, on a server without a token, its Host is not loopback.
      content: *error
    NoCounter:
      description: The server has no such counter.
      content: *error
    TicketUsed:
      description: The ticket has been used for another cost.
      content: *error
    TicketExpired:
      description: The ticket is too old, or Redis has lost its record. Nothing was changed.
      content: *error
    TooMuch:
      description: The body is over a limit.
      content: *error
    OtherEncoding:
      description: The body has a Content-Encoding other than gzip.
      headers:
        Accept-Encoding: { required: true, schema: { type: string } }
      content: *error
    Unavailable:
      description: Redis is away, unflushed hits fill the server's memory, or too many counters or charts are open.
      headers:
        Retry-After: { required: true, schema: { type: integer } }
      content: *error
  schemas:
    Count: { type: integer, format: int64, minimum: 0 }
    Hits: { type: integer, format: int64, minimum: 0, maximum: 1099511627776 }
    Key: { type: string, minLength: 1, maxLength: 1024, description: "At most 1,024 bytes of UTF-8." }
    Counter: { type: string, minLength: 1, maxLength: 128 }
    Rules:
      type: string
      minLength: 1
      maxLength: 2048
      description: Up to 16 rules with commas between them, none longer than the retention.
      example: 10/s, 1000/1h, 50000/calendar-month@Asia/Kolkata
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: { type: string, description: The cause. }
    Hit:
      type: object
      additionalProperties: false
      required: [key]
      properties:
        key: { $ref: "#/components/schemas/Key" }
        n: &n { allOf: [{ $ref: "#/components/schemas/Hits" }], default: 1 }
        time:
          description: When it happened, inside the retention and at most 2 s ahead. The default is now.
          oneOf:
            - { type: string, format: date-time }
            - { type: number, description: Unix seconds. }
    Ask:
      type: object
      additionalProperties: false
      required: [key, rules]
      properties:
        key: { $ref: "#/components/schemas/Key" }
        rules: { $ref: "#/components/schemas/Rules" }
        n: *n
        counter: { $ref: "#/components/schemas/Counter" }
    Decision:
      type: object
      additionalProperties: false
      required: [allowed, remaining, retry_after_seconds, reset_at, rule, degraded]
      properties:
        allowed: { type: boolean }
        remaining: { $ref: "#/components/schemas/Count" }
        retry_after_seconds: { type: number, description: How long until a refused ask can pass. }
        reset_at: { type: string, format: date-time, description: "For a refusal, when that is; otherwise a time by which remaining will have grown." }
        rule: { type: string, description: "The rule with the longest wait, or else the least room." }
        degraded: { type: boolean, description: It was decided without Redis. }
        ticket: { type: string, description: For /v1/adjust. Each admitted ask has one. }
        asks: { type: array, description: "For an array, the decision on each ask.", items: { $ref: "#/components/schemas/Decision" } }
    Series:
      type: object
      additionalProperties: false
      required: [step_seconds, points]
      properties:
        step_seconds: { type: number, description: "The usual length of a step: 30 days for a month." }
        points:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [time, count, partial]
            properties:
              time: { type: string, format: date-time, description: When the step begins. }
              count: { $ref: "#/components/schemas/Count" }
              partial: { type: boolean, description: "The step is not settled, or the window covers only part of it." }
    Entry:
      type: object
      additionalProperties: false
      required: [key, count]
      properties:
        key: { type: string }
        key_base64: { type: string, format: byte, description: The exact bytes. Present only if they are not UTF-8. }
        count: { $ref: "#/components/schemas/Count" }
    Server:
      type: object
      additionalProperties: false
      required: [id, host, self, live, seen, flushed, lag_seconds, flush_interval_seconds, retention_seconds]
      properties:
        id: { type: string }
        host: { type: string, description: Host name and process id. }
        self: { type: boolean, description: It is the server that answered. }
        live: { type: boolean, description: False once it has been silent for 3 flush intervals and 10 s. }
        seen: { type: string, format: date-time }
        flushed: { type: string, format: date-time, description: Its hits from before this are in Redis. }
        lag_seconds: { type: number, description: How long ago that is. }
        flush_interval_seconds: { type: number }
        retention_seconds: { type: number }
