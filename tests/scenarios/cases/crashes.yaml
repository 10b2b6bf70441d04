go-panic-in-a-new-release:
  steps:
    - {Deployment: payments, replicas: 2, readiness: 8080/healthz}
    - ready: payments
    - change: payments
      runs: fail 2
      log: |
        <now> INFO loaded 14 providers
        panic: runtime error: invalid memory address or nil pointer dereference
        [signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x7c1a2e]

        goroutine 1 [running]:
        example.com/payments/internal/fees.(*Table).Lookup(0x0, {0x8f3c21, 0x3})
        	/src/internal/fees/table.go:48 +0x2e
        main.main()
        	/src/cmd/payments/main.go:71 +0x3b5
    - crashing: payments
  expect: [app-crash Deployment/payments]
  quotes: nil pointer dereference
  cure: true

java-nested-causes:
  steps:
    - StatefulSet: inventory
      log: |
        <now>  INFO 1 --- [main] c.e.inventory.Application : Starting Application using Java 21.0.3
        <now> ERROR 1 --- [main] o.s.boot.SpringApplication : Application run failed

        org.springframework.beans.factory.UnsatisfiedDependencyException: Error creating bean with name 'stockController'
        	at org.springframework.beans.factory.support.ConstructorResolver.createArgumentArray(ConstructorResolver.java:795)
        	at com.example.inventory.Application.main(Application.java:12)
        Caused by: org.springframework.beans.factory.BeanCreationException: Error creating bean with name 'warehouseClient'
        	at org.springframework.beans.factory.support.AbstractBeanFactory.doGetBean(AbstractBeanFactory.java:326)
        	... 19 common frames omitted
        Caused by: java.lang.IllegalArgumentException: Could not resolve placeholder 'warehouse.region' in value "${warehouse.region}"
        	at org.springframework.util.PropertyPlaceholderHelper.parseStringValue(PropertyPlaceholderHelper.java:180)
        	... 33 common frames omitted
    - crashing: inventory
  expect: [app-crash StatefulSet/inventory]
  quotes: Could not resolve placeholder

python-variable-dropped-in-rollout:
  steps:
    - Deployment: ranking
      readiness: 8080/healthz
      env: {MODEL_NAME: ranker-v3, WORKERS: "2"}
      runs: '[ -n "$MODEL_NAME" ] || fail; serve'
      log: |
        Traceback (most recent call last):
          File "/srv/app/main.py", line 9, in <module>
            model = load(os.environ["MODEL_NAME"])
                         ~~~~~~~~~~^^^^^^^^^^^^^^
          File "<frozen os>", line 714, in __getitem__
        KeyError: 'MODEL_NAME'
    - ready: ranking
    - {change: ranking, env: {WORKERS: "2"}}
    - crashing: ranking
  expect: [app-crash Deployment/ranking]
  quotes: "KeyError: 'MODEL_NAME'"
  cure: true

node-module-missing:
  steps:
    - ReplicaSet: chat
      log: |
        node:internal/modules/cjs/loader:1148
          throw err;
          ^

        Error: Cannot find module 'ws'
        Require stack:
        - /app/src/socket.js
            at Module._resolveFilename (node:internal/modules/cjs/loader:1145:15)
            at require (node:internal/modules/helpers:179:18) {
          code: 'MODULE_NOT_FOUND',
          requireStack: [ '/app/src/socket.js' ]
        }

        Node.js v20.15.0
    - crashing: chat
  expect: [app-crash ReplicaSet/chat]
  quotes: Cannot find module

rust-panic-in-a-daemonset-release:
  steps:
    - {DaemonSet: tracer}
    - ready: tracer
    - change: tracer
      runs: fail 101
      log: |
        <now>  INFO tracer: starting version="1.5.0"

        thread 'main' panicked at src/sampling.rs:88:41:
        called `Result::unwrap()` on an `Err` value: ParseFloatError { kind: Empty }
        note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
    - crashing: tracer
  expect: [app-crash DaemonSet/tracer]
  quotes: ParseFloatError
  cure: true

json-fatal-before-shutdown-chatter:
  steps:
    - Pod: scheduler
      log: |
        {"level":"info","ts":"<now>","msg":"starting","errors":0}
        {"level":"fatal","ts":"<now>","caller":"cron/load.go:61","msg":"cannot load calendar","error":"unknown time zone Europe/Kyiv"}
        {"level":"info","ts":"<now>","msg":"flushing traces"}
        {"level":"info","ts":"<now>","msg":"bye"}
    - crashing: scheduler
  expect: [app-crash Pod/scheduler]
  quotes: unknown time zone

caught-while-running-between-crashes:
  steps:
    - Deployment: consumer
      runs: sleep 12; fail 2
      log: |
        fatal error: concurrent map writes

        goroutine 51 [running]:
        main.(*offsets).commit(...)
        	/src/offsets.go:33
    - until: pods/consumer ~ restartCount:[2-9] ~ ,state:.running|\{state:.running
  expect: [app-crash Deployment/consumer]
  quotes: concurrent map writes

init-migration-fails-in-a-new-release:
  steps:
    - {Deployment: crm, init: {migrate: {runs: "true"}}}
    - ready: crm
    - change: crm
      init:
        migrate:
          log: |
            Running migrations:
              Applying contacts.0017_email_unique...Traceback (most recent call last):
              File "/usr/local/lib/python3.12/site-packages/django/db/backends/utils.py", line 103, in _execute
                return self.cursor.execute(sql)
            django.db.utils.IntegrityError: could not create unique index "contacts_email_key"
    - crashing: crm
  expect: [app-crash Deployment/crm]
  quotes: IntegrityError
  cure: true

sidecar-rejects-its-configuration:
  steps:
    - Deployment: reviews
      init:
        envoy:
          restartPolicy: Always
          log: |
            [<now>][1][info][main] [source/server/server.cc:428] initializing epoch 0
            [<now>][1][critical][main] [source/server/server.cc:412] error initializing config '/etc/envoy.yaml': route: unknown cluster 'local_app'
            [<now>][1][info][main] [source/server/server.cc:1042] exiting
    - crashing: reviews
  expect: [app-crash Deployment/reviews]
  quotes: unknown cluster

silent-segfault:
  steps:
    - {Deployment: transcoder, runs: exit 139}
    - crashing: transcoder
  expect: [app-crash Deployment/transcoder]

pod-of-a-custom-resource:
  steps:
    - {Broker: events}
    - {Pod: events-0, owner: brokers/events, log: "<now> ERROR Exiting: java.lang.IllegalStateException: Invalid cluster.id in meta.properties"}
    - crashing: events-0
  expect: [app-crash Broker/events]
  quotes: Invalid cluster.id
