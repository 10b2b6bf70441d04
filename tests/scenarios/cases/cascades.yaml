shop:
  example: shop
  steps:
    - {Deployment: db, strategy: {type: Recreate}, runs: serve 5432, ports: [{containerPort: 5432}], readiness: 5432}
    - {Service: db, port: 5432, to: 5432}
    - {Deployment: search, runs: hog 40; serve, readiness: 8080/healthz, limits: {memory: 128Mi}}
    - {Service: search}
    - {Deployment: web, replicas: 2, readiness: 8080/healthz}
    - {Service: web}
    - {Deployment: checkout, readiness: 8080/healthz}
    - {Service: checkout, selector: {app: check-out}}
    - ready: db search web checkout
    - Deployment: api
      replicas: 2
      env: {DATABASE_URL: "postgres://db:5432/shop"}
      readiness: 8080/healthz
      runs: depend $DATABASE_URL
      log: '<now> FATAL database: dial tcp <$DB_SERVICE_HOST>:5432: connect: connection refused'
    - {Service: api}
    - ready: api
    - {change: db, image: "<repo>/db:1.4.O"}
    - {change: search, limits: {memory: 24Mi}}
    - unpulled: db
    - until: 2 pods/api ~ restartCount:[2-9]
    - until: pods/search ~ OOMKilled ~ restartCount:[2-9]
  expect:
    - image-not-found Deployment/db -> Deployment/api
    - oom-killed Deployment/search
    - service-selector-mismatch Service/checkout
  cure: true
  cured: ["serves checkout:80", "serves api:80"]

database-down-for-four-languages:
  steps:
    - {StatefulSet: pg, image: "<repo>/pg:16.O", ports: [{containerPort: 5432}]}
    - {Service: pg, port: 5432, to: 5432}
    - {ConfigMap: shared, data: {PGHOST: pg.<ns>.svc}}
    - {Secret: dsn, stringData: {url: "postgres://app:plum-orchard-77@pg:5432/app"}}
    - {Deployment: orders, env: {DB: "pg:5432"}, runs: depend $DB, log: "<now> ping: dial tcp <$PG_SERVICE_HOST>:5432: connect: connection refused"}
    - Deployment: billing
      env: {JDBC_URL: "jdbc:postgresql://pg:5432/billing"}
      runs: depend $JDBC_URL
      log: |
        org.postgresql.util.PSQLException: Connection to pg:5432 refused. Check that the hostname and port are correct and that the postmaster is accepting TCP/IP connections.
        	at org.postgresql.Driver.connect(Driver.java:297)
        Caused by: java.net.ConnectException: Connection refused
        	at java.base/sun.nio.ch.Net.pollConnect(Native Method)
    - Deployment: reports
      envFrom: [{configMapRef: {name: shared}}]
      runs: depend $PGHOST:5432
      log: |
        psycopg2.OperationalError: connection to server at "<$PGHOST>" (<$PG_SERVICE_HOST>), port 5432 failed: Connection refused
        	Is the server running on that host and accepting TCP/IP connections?
    - Deployment: admin
      env: {DATABASE_URL: "secret:dsn/url"}
      runs: depend $DATABASE_URL
      log: |
        Error: connect ECONNREFUSED <$PG_SERVICE_HOST>:5432
            at TCPConnectWrap.afterConnect [as oncomplete] (node:net:1606:16)
    - unpulled: pg
    - crashing: orders billing reports admin
  expect: [image-not-found StatefulSet/pg -> Deployment/orders Deployment/billing Deployment/reports Deployment/admin]

three-links-deep:
  steps:
    - {Secret: broker-login, stringData: {password: quiet-meadow-31}}
    - {Deployment: broker, env: {PASSWORD: "secret:broker-logins/password"}}
    - {Service: broker}
    - {Service: dispatch}
    - {Deployment: dispatch, env: {BROKER: "amqp://broker:80"}, readiness: 8080/healthz, runs: depend $BROKER, log: "<now> FATAL amqp: dial tcp <$BROKER_SERVICE_HOST>:80: connect: connection refused"}
    - Deployment: tracking
      env: {DISPATCH_URL: "http://dispatch"}
      runs: depend $DISPATCH_URL
      log: "requests.exceptions.ConnectionError: HTTPConnectionPool(host='dispatch', port=80): Max retries exceeded with url: /routes (Caused by NewConnectionError('<urllib3.connection.HTTPConnection object at 0x7f3a>: Failed to establish a new connection: [Errno 111] Connection refused'))"
    - until: pods/broker ~ CreateContainerConfigError
    - crashing: dispatch tracking
  expect: [config-missing Deployment/broker -> Deployment/dispatch Deployment/tracking]
  cure: true

dependency-scaled-away:
  steps:
    - {Deployment: sessions, runs: serve 6379, ports: [{containerPort: 6379}]}
    - {Service: sessions, port: 6379, to: 6379}
    - ready: sessions
    - {change: sessions, replicas: 0}
    - until: no pods
    - {Deployment: account, env: {REDIS_URL: "redis://sessions:6379"}, runs: depend $REDIS_URL, log: "redis.exceptions.ConnectionError: Error 111 connecting to sessions:6379. Connection refused."}
    - crashing: account
  expect: [scaled-to-zero Deployment/sessions -> Deployment/account]
  cure: true
  answer: "1"

selector-starves-a-caller:
  steps:
    - {Deployment: currency}
    - {Service: currency, selector: {app: currency-service}}
    - ready: currency
    - Deployment: quotes
      env: {CURRENCY_ADDR: "currency:80"}
      runs: depend $CURRENCY_ADDR 101
      log: |
        thread 'main' panicked at src/main.rs:41:10:
        currency service: reqwest::Error { kind: Request, url: "http://currency/rates", source: ConnectError("tcp connect error", Os { code: 111, kind: ConnectionRefused, message: "Connection refused" }) }
    - crashing: quotes
  expect: [service-selector-mismatch Service/currency -> Deployment/quotes]
  cure: true

init-waits-for-an-unschedulable-database:
  steps:
    - {StatefulSet: maria, requests: {memory: 4Ti}, ports: [{containerPort: 3306}]}
    - {Service: maria, port: 3306, to: 3306}
    - {Deployment: forum, init: {wait: {command: [sh, -c, "until nc maria 3306 </dev/null; do echo waiting for maria:3306; sleep 3; done"]}}}
    - unscheduled: maria
    - until: pods/forum ~ running:.startedAt
  later: 10m
  expect: [insufficient-resources StatefulSet/maria -> Deployment/forum]

claim-stops-database-stops-caller:
  steps:
    - {PersistentVolumeClaim: points, storageClassName: ceph-block}
    - {StatefulSet: influx, mounts: {/data: points}}
    - {Service: influx, port: 8086}
    - {DaemonSet: sensors, args: ["--output=http://influx:8086"], runs: 'depend ${1#*=}', log: '<now> E! [agent] Failed to connect to [outputs.influxdb]: Post "http://influx:8086/query": dial tcp <$INFLUX_SERVICE_HOST>:8086: connect: connection refused'}
    - unscheduled: influx
    - crashing: sensors
  expect: [storage-class-missing PersistentVolumeClaim/points -> StatefulSet/influx DaemonSet/sensors]

webhook-backend-cannot-pull:
  steps:
    - {Deployment: policy, image: "<repo>/policy:3.0.0"}
    - {Service: policy, port: 443}
    - unpulled: policy
    - ValidatingWebhookConfiguration: <ns>-policy
      webhooks:
        - name: check.policy.example.com
          admissionReviewVersions: [v1]
          sideEffects: None
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <ns>}}
          objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [policy]}]}
          rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          clientConfig: {service: {namespace: <ns>, name: policy}}
    - refuses: run trial --image trial
    - {Deployment: coupons}
    - uncreated: coupons
  expect: [image-not-found Deployment/policy -> Deployment/coupons]

probe-empties-a-routed-service:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {Deployment: home, readiness: 3000/healthz}
    - {Service: home}
    - {Ingress: home, ingressClassName: <ns>}
    - unready: home
  expect: [probe-wrong-target Deployment/home -> Service/home Ingress/home]
  cure: true
  cured: ["serves home:80"]

dependency-in-another-namespace:
  steps:
    - {Namespace: <ns>-data}
    - {Deployment: elastic, log: "java.lang.IllegalArgumentException: unknown setting [discovery.zen.hosts]", metadata: {namespace: <ns>-data}}
    - {Service: elastic, port: 9200, metadata: {namespace: <ns>-data}}
    - {Deployment: suggest, env: {ES_URL: "http://elastic.<ns>-data.svc.cluster.local:9200"}, runs: depend $ES_URL, log: '{"level":"fatal","msg":"cannot reach <$ES_URL>: connection refused"}'}
    - crashing: suggest elastic@<ns>-data
  expect: [app-crash Deployment/elastic@<ns>-data -> Deployment/suggest]

cache-out-of-memory-fails-a-job:
  steps:
    - {Deployment: features, runs: hog 36; serve, readiness: 8080/healthz, limits: {memory: 32Mi}}
    - {Service: features}
    - until: pods/features ~ OOMKilled ~ restartCount:[2-9]
    - {Job: score, backoffLimit: 0, env: {FEATURES_URL: "http://features"}, runs: reach $FEATURES_URL || fail, log: "curl: (7) Failed to connect to features port 80 after 2 ms: Couldn't connect to server"}
    - until: jobs/score ~ type:Failed
  expect: [oom-killed Deployment/features -> Job/score]

two-faults-in-two-containers:
  steps:
    - {ConfigMap: tuning, data: {pool-size: "8"}}
    - {Deployment: gateway, env: {POOL: "configMap:tuning/pool_size"}, others: {audit: {runs: hog 36; serve 9000, limits: {memory: 32Mi}}}}
    - until: pods/gateway ~ CreateContainerConfigError ~ OOMKilled ~ restartCount:[2-9]
  expect: [config-key-missing Deployment/gateway, oom-killed Deployment/gateway]
  cure: true

second-fault-behind-the-first:
  steps:
    - {ServiceAccount: uploader}
    - {Deployment: uploader, serviceAccountName: uploadr, readiness: 8000/healthz}
    - uncreated: uploader
  expect: [service-account-missing Deployment/uploader]
  cure: true

caller-crashes-for-its-own-reason:
  steps:
    - {Deployment: geocoder, image: "<repo>/geocoder:latest"}
    - {Service: geocoder}
    - Deployment: routes
      env: {GEOCODER_URL: "http://geocoder"}
      log: |
        File "/app/routes/plan.py", line 77
            return best if best else
                                    ^
        SyntaxError: invalid syntax
    - unpulled: geocoder
    - crashing: routes
  expect: [image-not-found Deployment/geocoder, app-crash Deployment/routes]

same-cause-in-two-places:
  steps:
    - {Deployment: red, envFrom: [{secretRef: {name: stripe}}]}
    - {StatefulSet: blue, envFrom: [{configMapRef: {name: regions}}]}
    - {Deployment: green}
    - until: 2 pods ~ CreateContainerConfigError
    - ready: green
  expect: [config-missing Deployment/red, config-missing StatefulSet/blue]

four-unrelated-faults:
  steps:
    - {Deployment: alpha, nodeSelector: {disk: optane}}
    - {DaemonSet: beta, securityContext: {runAsNonRoot: true}}
    - {Deployment: gamma}
    - {Service: gamma, to: grpc}
    - {Job: delta, backoffLimit: 0, log: "Error: checksum mismatch for part-0007.parquet"}
    - unscheduled: alpha
    - until: pods/beta ~ CreateContainerConfigError
    - ready: gamma
    - until: jobs/delta ~ type:Failed
  expect:
    - node-selector-mismatch Deployment/alpha
    - run-as-non-root-conflict DaemonSet/beta
    - service-port-mismatch Service/gamma
    - job-failed Job/delta

quota-keeps-a-dependency-out:
  steps:
    - {ResourceQuota: team, hard: {pods: "1"}}
    - until: resourcequotas ~ used
    - {Service: nats, port: 4222}
    - {Deployment: alerts, env: {NATS_URL: "nats://nats:4222"}, runs: depend $NATS_URL, log: "<now> connect to nats://nats:4222: nats: no servers available for connection"}
    - until: pods/alerts
    - {StatefulSet: nats}
    - uncreated: nats
    - crashing: alerts
  expect: [quota-exceeded StatefulSet/nats|ResourceQuota/team -> Deployment/alerts]

asked-about-the-victim:
  steps:
    - {Deployment: tokens, command: [/bin/tokend]}
    - {Service: tokens}
    - {Deployment: mobile, env: {TOKENS: "tokens:80"}, runs: depend $TOKENS, log: '<now> rpc error: code = Unavailable desc = connection error: desc = "transport: Error while dialing: dial tcp <$TOKENS_SERVICE_HOST>:80: connect: connection refused"'}
    - {Deployment: unrelated, image: "<repo>/unrelated:0"}
    - crashing: tokens mobile
  target: deployment/mobile
  expect: [command-not-runnable Deployment/tokens -> Deployment/mobile]
