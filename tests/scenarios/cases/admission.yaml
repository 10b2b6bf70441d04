pod-count-quota:
  steps:
    - {ResourceQuota: team, hard: {pods: "2"}}
    - until: resourcequotas ~ used
    - {Deployment: crawler, replicas: 3}
    - until: deployments/crawler ~ ReplicaFailure ~ readyReplicas:2
  expect: [quota-exceeded Deployment/crawler|ResourceQuota/team]
  quotes: exceeded quota
  cure: true
  answer: "3"

memory-quota:
  steps:
    - {ResourceQuota: compute, hard: {requests.memory: 100Mi}}
    - until: resourcequotas ~ used
    - {StatefulSet: solr, requests: {memory: 256Mi}}
    - uncreated: solr
  expect: [quota-exceeded StatefulSet/solr|ResourceQuota/compute]

storage-quota:
  steps:
    - {ResourceQuota: disks, hard: {requests.storage: 5Gi}}
    - until: resourcequotas ~ used
    - StatefulSet: minio
      volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}]
    - uncreated: minio
  expect: [quota-exceeded StatefulSet/minio|ResourceQuota/disks]

quota-demands-limits:
  steps:
    - {ResourceQuota: compute, hard: {limits.memory: 2Gi}}
    - until: resourcequotas ~ used
    - {Deployment: survey}
    - uncreated: survey
  expect: [limits-required Deployment/survey]
  cure: true
  answer: 64Mi

over-the-limit-range:
  steps:
    - {LimitRange: sizes, limits: [{type: Container, max: {memory: 128Mi}}]}
    - refuses: run trial --image trial --overrides '{"spec":{"containers":[{"name":"a","image":"a","resources":{"limits":{"memory":"1Gi"}}}]}}'
    - {DaemonSet: profiler, limits: {memory: 1Gi}}
    - uncreated: profiler
  expect: [limits-required DaemonSet/profiler]
  cure: true
  answer: 128Mi

plain-template-under-restricted:
  steps:
    - {Namespace: <ns>, metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}
    - refuses: run trial --image trial
    - {Deployment: forms, user: "1000"}
    - uncreated: forms
  expect: [pod-security-rejected Deployment/forms]
  cure: true
  cured: ["namespaces/<ns> ~ enforce:restricted"]

host-path-under-baseline:
  steps:
    - {Namespace: <ns>, metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}
    - refuses: run trial --image trial --privileged
    - {DaemonSet: logs, mounts: {/var/log: {hostPath: {path: /var/log}}}}
    - uncreated: logs
  expect: [pod-security-rejected DaemonSet/logs]

account-misspelt:
  steps:
    - {ServiceAccount: deployer}
    - {Deployment: hooks, serviceAccountName: deployr}
    - uncreated: hooks
  expect: [service-account-missing Deployment/hooks]
  cure: true

account-never-created:
  steps:
    - {Job: backup, runs: "true", serviceAccountName: velero}
    - uncreated: backup
  expect: [service-account-missing Job/backup]
  cure: true
  cured: ["jobs ~ type:Complete"]

priority-class-misspelt:
  steps:
    - {PriorityClass: business-critical, value: 1000, preemptionPolicy: Never}
    - {Deployment: till, priorityClassName: buisness-critical}
    - uncreated: till
  expect: [class-missing Deployment/till]
  cure: true

runtime-class-absent:
  steps:
    - {StatefulSet: sandbox, runtimeClassName: gvisor}
    - uncreated: sandbox
  expect: [class-missing StatefulSet/sandbox]

webhook-left-after-uninstall:
  steps:
    - MutatingWebhookConfiguration: <ns>-injector
      webhooks:
        - name: sidecar.mesh.example.com
          admissionReviewVersions: [v1]
          sideEffects: None
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <ns>}}
          rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
          clientConfig: {service: {namespace: <ns>, name: injector}}
    - refuses: run trial --image trial
    - {Deployment: tickets}
    - {DaemonSet: probe}
    - uncreated: tickets
    - uncreated: probe
  expect: [webhook-unavailable MutatingWebhookConfiguration/<ns>-injector -> Deployment/tickets DaemonSet/probe]

policy-demands-a-label:
  steps:
    - ValidatingAdmissionPolicy: <ns>-owners
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      validations: [{expression: "has(object.metadata.labels) && 'cost-centre' in object.metadata.labels", message: every pod needs a cost-centre label}]
    - ValidatingAdmissionPolicyBinding: <ns>-owners
      policyName: <ns>-owners
      validationActions: [Deny]
      matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: <ns>}}}
    - refuses: run trial --image trial
    - {Deployment: polls}
    - uncreated: polls
  expect: [admission-denied Deployment/polls]
  quotes: cost-centre
