every-kind-running:
  steps:
    - {Deployment: web, replicas: 2, readiness: 8080/healthz, init: {setup: {runs: "true"}, proxy: {restartPolicy: Always, runs: serve 15001}}}
    - {Service: web, to: http}
    - {DaemonSet: agent}
    - {ReplicaSet: legacy}
    - {Pod: shell}
    - ready: web agent legacy shell

empty-namespace:
  steps: []

slow-start-inside-its-startup-probe:
  steps:
    - {Deployment: erp, runs: sleep 900; serve, startup: {at: 8080/healthz, failureThreshold: 500}, liveness: 8080/healthz}
    - {Service: erp}
    - unready: erp

rollout-inside-its-initial-delay:
  steps:
    - {Deployment: portal, replicas: 2}
    - ready: portal
    - {change: portal, readiness: {at: 8080/healthz, initialDelaySeconds: 300}}
    - until: pods/portal ~ initialDelaySeconds ~ phase:Running

init-container-at-work:
  steps:
    - {StatefulSet: search, init: {restore: {runs: say; sleep 900, log: "restoring snapshot: 3% done"}}}
    - until: pods/search ~ running:.startedAt

restarted-once-and-now-ready:
  steps:
    - {Deployment: api, mounts: {/state: {emptyDir: {}}}, readiness: 8080/healthz, runs: "[ -e /state/seen ] && serve; touch /state/seen; fail", log: "panic: leader election lost"}
    - until: pods/api ~ restartCount:1 ~ ready:true
    - ready: api
  later: 20m

out-of-memory-once-long-ago:
  steps:
    - {Deployment: images, mounts: {/state: {emptyDir: {}}}, limits: {memory: 32Mi}, readiness: 8080/healthz, runs: "[ -e /state/seen ] && serve; touch /state/seen; hog 64"}
    - until: pods/images ~ restartCount:1 ~ ready:true
    - ready: images
  later: 26h

warnings-from-a-slow-start:
  steps:
    - {Deployment: wiki, runs: sleep 5; serve, readiness: 8080/healthz}
    - until: events ~ Unhealthy
    - ready: wiki

mount-warning-since-resolved:
  steps:
    - {Deployment: hooks, mounts: {/etc/tls: {secret: {secretName: hooks-tls}}}}
    - until: events ~ FailedMount
    - {Secret: hooks-tls, stringData: {note: issued-a-moment-late}}
    - ready: hooks

bad-release-rolled-back:
  steps:
    - {Deployment: cart}
    - ready: cart
    - {change: cart, image: "<repo>/cart:9"}
    - unpulled: cart
    - {change: cart, image: null}
    - ready: cart

completed-pod:
  steps:
    - {Pod: smoke, runs: "true", pod: {restartPolicy: Never}}
    - until: pods ~ phase:Succeeded

job-succeeds-at-the-second-try:
  steps:
    - {PersistentVolume: <ns>-a, storageClassName: <ns>}
    - {PersistentVolumeClaim: work, storageClassName: <ns>}
    - {Job: import, mounts: {/work: work}, runs: "[ -e /work/seen ] && exit; touch /work/seen; fail", log: "Error: deadlock detected"}
    - until: jobs/import ~ type:Complete

failed-run-then-a-success:
  steps:
    - {CronJob: backup, log: "upload failed: 503 Slow Down"}
    - kubectl: create job backup-29980 --from cronjob/backup
    - until: jobs ~ type:Failed
    - {change: backup, runs: "true"}
    - kubectl: create job backup-29981 --from cronjob/backup
    - until: jobs ~ type:Complete

long-job-still-running:
  steps:
    - {Job: train, runs: sleep 9999}
    - until: pods ~ phase:Running
  later: 3h

evicted-leftover:
  synthetic: the kubelet's eviction
  steps:
    - {Node: worker-h1}
    - {Deployment: feed, on: worker-h1}
    - {kubelet: feed, evicted: "The node was low on resource: memory. Threshold quantity: 100Mi, available: 61Mi. "}
    - {kubelet: feed, count: 2}
    - ready: feed

zero-replicas-and-its-service:
  steps:
    - {Deployment: staging, replicas: 0}
    - {Service: staging}
    - {Deployment: staging-tools}
    - ready: staging staging-tools

suspended-cronjob:
  steps:
    - {CronJob: newsletter, schedule: "*/5 * * * *", suspend: true}
  later: 200h

suspended-job:
  steps:
    - {Job: backfill, suspend: true}
    - until: jobs ~ type:Suspended
  later: 2h

yearly-cronjob-not-yet-due:
  steps:
    - {CronJob: leap, schedule: "0 0 29 2 *", timeZone: Asia/Tokyo}
  later: 2h

daemonset-for-absent-hardware:
  steps:
    - {DaemonSet: gpu-plugin, nodeSelector: {nvidia.com/gpu.present: "true"}}
    - ready: gpu-plugin
  later: 1h

old-revision-under-on-delete:
  steps:
    - {DaemonSet: storage, updateStrategy: {type: OnDelete}}
    - ready: storage
    - {change: storage, env: {CACHE: large}}
    - until: daemonsets ~ observedGeneration:2
  later: 5h

canary-partition:
  steps:
    - {StatefulSet: kafka, replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}
    - ready: kafka
    - {change: kafka, env: {PROTOCOL: "3.7"}}
    - until: statefulsets ~ observedGeneration:2 ~ updatedReplicas:1 ~ readyReplicas:2
  later: 5h

gated-pod:
  steps:
    - {Job: queued, schedulingGates: [{name: kueue.x-k8s.io/admission}]}
    - until: pods ~ SchedulingGated
  later: 1h

standby-replica:
  steps:
    - StatefulSet: vault
      replicas: 2
      podManagementPolicy: Parallel
      readiness: {exec: {command: [test, -e, /tmp/active]}}
      runs: 'case $HOSTNAME in *-0) touch /tmp/active;; *) say;; esac; serve'
      log: "<now> [INFO]  core: entering standby mode"
    - {Service: vault}
    - unready: vault
    - until: statefulsets ~ readyReplicas:1
  later: 1h

paused-at-full-strength:
  steps:
    - {Deployment: legal}
    - ready: legal
    - {change: legal, paused: true}
    - until: deployments ~ DeploymentPaused
  later: 5h

external-name:
  steps:
    - {Service: db, type: ExternalName, externalName: shop.c9akciq32.eu-west-1.rds.amazonaws.com, selector: null}
    - {Deployment: api, env: {DB_HOST: db}}
    - ready: api

selectorless-service:
  steps:
    - {Service: mainframe, selector: null}
    - {Service: mainframe-dr, selector: null}
    - {EndpointSlice: mainframe-1, addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [192.0.2.10]}], metadata: {labels: {kubernetes.io/service-name: mainframe}}}

undeclared-target-port:
  steps:
    - {Deployment: stats, runs: serve 9090 & serve}
    - {Service: stats, to: 9090}
    - ready: stats

statefulset-without-its-service:
  steps:
    - {StatefulSet: worker, serviceName: worker-headless}
    - ready: worker

ingress-without-an-address:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {Deployment: web}
    - {Service: web}
    - {Ingress: web, ingressClassName: <ns>, tls: [{hosts: [web.example.com]}]}
    - ready: web
  later: 5h

built-in-ingress-class:
  steps:
    - {Deployment: web}
    - {Service: web, type: NodePort}
    - {Ingress: web, metadata: {annotations: {kubernetes.io/ingress.class: gce}}}
    - ready: web

alb-action-backend:
  steps:
    - {IngressClass: <ns>, controller: ingress.k8s.aws/alb}
    - Ingress: redirect
      ingressClassName: <ns>
      service: ssl-redirect
      port: use-annotation
      metadata: {annotations: {alb.ingress.kubernetes.io/actions.ssl-redirect: '{"type":"redirect","redirectConfig":{"protocol":"HTTPS","port":"443","statusCode":"HTTP_301"}}'}}

wildcard-certificate:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {certificate: wildcard, host: "*.example.com", days: 90}
    - {Deployment: app}
    - {Service: app}
    - {Ingress: app, ingressClassName: <ns>, tls: [{hosts: [app.example.com], secretName: wildcard}]}
    - ready: app

load-balancer-just-asked-for:
  steps:
    - {Deployment: edge}
    - ready: edge
    - {Service: edge, type: LoadBalancer}

claim-waiting-for-a-consumer:
  steps:
    - {StorageClass: <ns>, provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer}
    - {PersistentVolumeClaim: spare, storageClassName: <ns>}
    - until: events ~ WaitForFirstConsumer
  later: 5h

bound-claim-of-a-class-that-is-only-a-name:
  steps:
    - {PersistentVolume: <ns>-a, storageClassName: <ns>}
    - {PersistentVolumeClaim: files, storageClassName: <ns>}
    - {Deployment: files, mounts: {/files: files}}
    - ready: files

optional-config-absent:
  steps:
    - Deployment: api
      envFrom: [{secretRef: {name: overrides, optional: true}}]
      env: {THEME: {configMapKeyRef: {name: look, key: theme, optional: true}}}
      mounts: {/etc/extra: {configMap: {name: extra, optional: true}}}
    - ready: api

configmap-nobody-mounts:
  steps:
    - {ConfigMap: dashboards, data: {upstream: "http://retired-service:9090"}}

pull-secret-absent-but-image-public:
  steps:
    - {Deployment: site, imagePullSecrets: [{name: regcred}]}
    - ready: site

config-changed-under-a-healthy-pod:
  steps:
    - {ConfigMap: flags, data: {BETA: "0"}}
    - {Deployment: app, envFrom: [{configMapRef: {name: flags}}], runs: sleep 3; serve, readiness: 8080/healthz}
    - ready: app
    - {ConfigMap: flags, data: {BETA: "1"}}

autoscaler-at-its-minimum:
  synthetic: usage is written by the suite
  steps:
    - {Deployment: api, requests: {cpu: 20m}}
    - ready: api
    - {usage: api, cpu: "0"}
    - {HorizontalPodAutoscaler: api, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
    - until: horizontalpodautoscalers ~ ValidMetricFound
  later: 1h

autoscaler-pinned:
  synthetic: usage is written by the suite
  steps:
    - {Deployment: api, requests: {cpu: 20m}}
    - ready: api
    - {usage: api, cpu: 40m}
    - {HorizontalPodAutoscaler: api, minReplicas: 1, maxReplicas: 1}
    - until: horizontalpodautoscalers ~ TooManyReplicas
  later: 1h

autoscaler-satisfied-at-its-maximum:
  synthetic: usage is written by the suite
  steps:
    - {Deployment: api, replicas: 2, requests: {cpu: 20m}}
    - ready: api
    - {usage: api, cpu: 13m}
    - {HorizontalPodAutoscaler: api, maxReplicas: 2}
    - until: horizontalpodautoscalers ~ ValidMetricFound
  later: 1h

strict-budget-while-nothing-drains:
  steps:
    - {Deployment: etcd}
    - {PodDisruptionBudget: etcd, maxUnavailable: 0, selector: {matchLabels: {app: etcd}}}
    - until: poddisruptionbudgets ~ currentHealthy:1
    - ready: etcd

quota-exactly-used:
  steps:
    - {ResourceQuota: team, hard: {pods: "1"}}
    - until: resourcequotas ~ used
    - {Deployment: app}
    - ready: app

vendor-node-conditions:
  alone: true
  synthetic: a vendor's conditions
  steps:
    - {Node: worker-h2, conditions: {EtcdIsVoter: ["True", MemberNotLearner, Node is a voting member of the etcd cluster], SysctlChanged: ["True", NodeSysctlChange, changed], VMEventScheduled: [Unknown, NoData, none]}}
    - {Deployment: app, on: worker-h2}
    - kubelet: app
    - ready: app
  target: node/worker-h2

errors-in-a-healthy-log:
  steps:
    - Deployment: api
      runs: grumble false
      log: |
        <now> ERROR request failed status=400 error="invalid coupon code"
        <now> WARN  client 203.0.113.9: connection reset by peer
        <now> INFO  GET /admin 403 Forbidden: permission denied for user guest
    - until: logs/api ~ (?s)(coupon.*){6}

dependency-was-late-and-came:
  steps:
    - {Service: db, port: 5432}
    - Deployment: api
      env: {DB: "db:5432"}
      runs: until reach $DB; do say; sleep 1; done; echo connected to $DB; serve
      readiness: 8080/healthz
      log: "<now> dial tcp <$DB_SERVICE_HOST>:5432: connect: connection refused, retrying"
    - until: logs/api ~ (?s)(refused.*){3}
    - {Deployment: db}
    - ready: db api

unused-setting-names-nothing:
  steps:
    - {Deployment: api, env: {JAEGER_ENDPOINT: "http://jaeger-collector.tracing:14268", TRACING: "off"}}
    - ready: api

default-deny-with-the-right-allowance:
  steps:
    - {NetworkPolicy: deny, podSelector: {}, policyTypes: [Ingress]}
    - {NetworkPolicy: api, podSelector: {matchLabels: {app: api}}, ingress: [{from: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: http}]}]}
    - {Deployment: api}
    - {Service: api}
    - {Deployment: web, env: {API_URL: "http://api"}}
    - ready: api web

fail-open-webhook-without-a-backend:
  steps:
    - ValidatingWebhookConfiguration: <ns>-audit
      webhooks:
        - name: audit.example.com
          admissionReviewVersions: [v1]
          sideEffects: None
          failurePolicy: Ignore
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <ns>}}
          rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          clientConfig: {service: {namespace: <ns>, name: audit}}
    - {Deployment: app}
    - ready: app

helm-failure-since-superseded:
  synthetic: Helm's release records, without their contents
  steps:
    - {Secret: sh.helm.release.v1.crm.v9, type: helm.sh/release.v1, stringData: {release: H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA==}, metadata: {labels: {owner: helm, name: crm, version: "9", status: failed}}}
    - {Secret: sh.helm.release.v1.crm.v10, type: helm.sh/release.v1, stringData: {release: H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA==}, metadata: {labels: {owner: helm, name: crm, version: "10", status: deployed}}}
  later: 5h

conditions-that-are-false-when-well:
  synthetic: KEDA's and Flux's status
  steps:
    - {ScaledObject: mailer, status: {conditions: [{type: Ready, status: "True"}, {type: Active, status: "False", reason: ScalerNotActive}, {type: Fallback, status: "False"}, {type: Paused, status: Unknown}]}}
    - {HelmRelease: crm, status: {conditions: [{type: Ready, status: "True"}, {type: Stalled, status: "False"}]}}
    - {Application: platform, status: {health: {status: Healthy}, sync: {status: Synced}}}
  later: 1h
