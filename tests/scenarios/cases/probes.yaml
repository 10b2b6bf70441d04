readiness-on-an-undeclared-port:
  steps:
    - {Deployment: docs, readiness: 8081/healthz}
    - unready: docs
  expect: [probe-wrong-target Deployment/docs]
  cure: true
  cured: ["deployments/docs ~ readinessProbe"]

path-changed-in-rollout:
  steps:
    - {Deployment: auth, readiness: 8080/healthz}
    - ready: auth
    - {change: auth, readiness: 8080/health/ready}
    - unready: auth
  expect: [probe-wrong-target Deployment/auth]
  quotes: "404"
  cure: true
  cured: ["deployments/auth ~ readinessProbe"]

path-wrong-from-the-start:
  steps:
    - {DaemonSet: proxy, readiness: http/actuator/health}
    - unready: proxy
  expect: [probe-wrong-target DaemonSet/proxy]
  cure: true
  answer: /healthz
  cured: ["daemonsets/proxy ~ readinessProbe"]

https-to-a-plain-port:
  steps:
    - {Deployment: admin, readiness: {at: 8080/healthz, httpGet: {scheme: HTTPS}}}
    - unready: admin
  expect: [probe-wrong-target Deployment/admin]
  cure: true
  cured: ["deployments/admin ~ readinessProbe"]

liveness-on-the-service-port:
  steps:
    - {Deployment: feed, readiness: 8080/healthz, liveness: {at: 80, failureThreshold: 2}}
    - {Service: feed}
    - crashing: feed
  expect: [probe-wrong-target Deployment/feed]
  cure: true
  cured: ["deployments/feed ~ livenessProbe"]

port-name-unknown:
  steps:
    - {Deployment: media, readiness: web/healthz}
    - until: events ~ reason:Unhealthy
  expect: [probe-wrong-target Deployment/media]
  cure: true
  cured: ["deployments/media ~ readinessProbe"]

listens-on-loopback:
  steps:
    - Deployment: notebooks
      readiness: 8080/healthz
      runs: say; serve 127.0.0.1:8080
      log: "INFO:     Application startup complete.\nINFO:     Uvicorn running on http://127.0.0.1:8080 (Press CTRL+C to quit)"
    - unready: notebooks
  expect: [probe-wrong-target Deployment/notebooks]
  quotes: 127.0.0.1

killed-while-warming-up:
  steps:
    - Deployment: claims
      liveness: 8080/healthz
      readiness: 8080/healthz
      limits: {memory: 256Mi}
      runs: say; sleep 14; serve
      log: "<now>  INFO 1 --- [main] o.s.b.w.e.tomcat.TomcatWebServer : Tomcat initialized with port 8080 (http)"
    - crashing: claims
  expect: [liveness-too-early Deployment/claims]
  cure: true
  cured: ["deployments/claims ~ livenessProbe"]

killed-while-replaying-its-log:
  steps:
    - {StatefulSet: store, liveness: {at: 8080, initialDelaySeconds: 1}, runs: say; sleep 14; serve, log: "<now> replaying write-ahead log, segment 1 of 212"}
    - crashing: store
  expect: [liveness-too-early StatefulSet/store]
  cure: true
  cured: ["statefulsets/store ~ livenessProbe"]

exec-probe-fails-in-silence:
  steps:
    - {Deployment: sync, progressDeadlineSeconds: 10, readiness: {exec: {command: [test, -e, /tmp/synced]}}}
    - until: deployments/sync ~ ProgressDeadlineExceeded
  later: 10m
  expect: [not-ready Deployment/sync]

readiness-gate-never-set:
  steps:
    - {StatefulSet: lobby, readinessGates: [{conditionType: target-health.elbv2.k8s.aws/lobby}]}
    - until: pods/lobby ~ ReadinessGatesNotReady ~ ready:true
  later: 30m
  expect: [not-ready StatefulSet/lobby]
