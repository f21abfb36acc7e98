openapi: 3.0.3
info:
  title: hitring
  version: "1"
  description: |
    Counts hits and reads them back, for the counters that `hitring serve` was started with.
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
  /v1/count:
    get:
      operationId: getCount
      summary: The hits in a window
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/window"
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
      summary: The hits in a window, step by step
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/window"
        - name: step
          in: query
          description: A multiple of the resolution. The default gives up to 120 steps; the limit is 10,000.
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
      description: Exact, and so it reads every key of the window.
      parameters:
        - $ref: "#/components/parameters/counter"
        - $ref: "#/components/parameters/window"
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
      responses:
        "200":
          description: The latest refresh, which all viewers share.
          content:
            application/json:
              schema:
                type: object
                required: [name, counters, windows, window, now, overview, chart]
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
    token: { type: http, scheme: bearer, description: "The server's token or, except for /v1/hits, its token for reading." }
  parameters:
    counter:
      name: counter
      in: query
      description: One of /v1/counters. The default is the server's first --name; with --all alone there is none.
      schema: { type: string, minLength: 1, maxLength: 128 }
    key:
      name: key
      in: query
      description: Any 1 to 1,024 bytes, percent-encoded. Give either this or all.
      schema: { type: string, minLength: 1, maxLength: 1024 }
    all:
      name: all
      in: query
      description: All keys together.
      schema: { type: boolean, enum: [true] }
    window:
      name: window
      in: query
      required: true
      description: Such as 90s, 5m, 1h or 7d. A multiple of the resolution, up to the retention, that ends with the current slot.
      schema: { type: string, example: 5m }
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
        key: { type: string, minLength: 1, maxLength: 1024, description: "At most 1,024 bytes of UTF-8." }
        n: { type: integer, format: int64, minimum: 0, maximum: 1099511627776, default: 1 }
        time:
          description: When it happened, inside the retention and at most 2 s ahead. The default is now.
          oneOf:
            - { type: string, format: date-time }
            - { type: number, description: Unix seconds. }
    Series:
      type: object
      additionalProperties: false
      required: [step_seconds, points]
      properties:
        step_seconds: { type: number }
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
