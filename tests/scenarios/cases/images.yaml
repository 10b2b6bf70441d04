tag-typo-in-rollout:
  steps:
    - {Deployment: web, replicas: 2}
    - ready: web
    - {change: web, image: "<repo>/web:1.5.O"}
    - unpulled: web
  expect: [image-not-found Deployment/web]
  quotes: not found
  cure: true

repository-never-published:
  steps:
    - {StatefulSet: ledger, image: "<repo>/leger:1.4.0"}
    - unpulled: ledger
  expect: [image-not-found StatefulSet/ledger]
  cure: true
  answer: <repo>/ledger:1.4.0

template-variable-left-in-name:
  steps:
    - {DaemonSet: shipper}
    - ready: shipper
    - {change: shipper, image: "<repo>/shipper:${VERSION}"}
    - until: pods/shipper ~ InvalidImageName
  expect: [image-not-found DaemonSet/shipper]
  cure: true

absent-under-never:
  steps:
    - {Pod: toolbox, imagePullPolicy: Never}
    - until: pods/toolbox ~ ErrImageNeverPull
  expect: [image-not-found Pod/toolbox]

init-image-of-a-cronjob:
  steps:
    - {CronJob: invoices, runs: "true", init: {fetch: {image: "<repo>/fetch:2.0.0"}}}
    - kubectl: create job invoices-29981 --from cronjob/invoices
    - unpulled: invoices
  expect: [image-not-found CronJob/invoices]

sidecar-image-in-rollout:
  steps:
    - {Deployment: orders, init: {proxy: {restartPolicy: Always, runs: serve 15001}}}
    - ready: orders
    - {change: orders, init: {proxy: {restartPolicy: Always, runs: serve 15001, image: "<repo>/proxy:1.41"}}}
    - unpulled: orders
  expect: [image-not-found Deployment/orders]
  cure: true

digest-gone-and-events-expired:
  steps:
    - {ReplicaSet: render, image: "<repo>/render@sha256:9f2c1b7a55e04c3d8a6be1d07c4f3a9b2e8d5c6f1a0b4e7d3c9f8a2b5e6d1c40"}
    - until: pods/render ~ ImagePullBackOff
    - kubectl: delete events --all
  expect: [image-not-found ReplicaSet/render]

manifest-unknown-on-cri-o:
  synthetic: CRI-O's wording, on Kubernetes 1.31, whose back-off message has no reason
  steps:
    - {Node: worker-a1}
    - {Deployment: search, on: worker-a1, image: "quay.io/acme/search:3.2.1"}
    - {kubelet: search, waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "quay.io/acme/search:3.2.1"'}}
    - event: pods/search
      reason: Failed
      message: 'Failed to pull image "quay.io/acme/search:3.2.1": initializing source docker://quay.io/acme/search:3.2.1: reading manifest 3.2.1 in quay.io/acme/search: manifest unknown'
  expect: [image-not-found Deployment/search]
  quotes: manifest unknown

pull-secret-not-attached:
  steps:
    - kubectl: create secret docker-registry artifacts --docker-server private.test --docker-username ci --docker-password lab
    - {Deployment: billing, image: "private.test/<ns>/billing:1.4.0"}
    - unpulled: billing
  expect: [image-pull-denied Deployment/billing]
  cure: true

pull-password-wrong:
  steps:
    - kubectl: create secret docker-registry artifacts --docker-server private.test --docker-username ci --docker-password rotated-last-week
    - {Job: export, runs: "true", image: "private.test/<ns>/export:1.4.0", imagePullSecrets: [{name: artifacts}]}
    - unpulled: export
  expect: [image-pull-denied Job/export]

pull-secret-for-another-registry:
  steps:
    - kubectl: create secret docker-registry hub --docker-server docker.io --docker-username acme --docker-password hub-password-1
    - kubectl: create secret docker-registry internal --docker-server private.test --docker-username ci --docker-password lab
    - {DaemonSet: scanner, image: "private.test/<ns>/scanner:1.4.0", imagePullSecrets: [{name: hub}]}
    - unpulled: scanner
  expect: [image-pull-denied DaemonSet/scanner]
  cure: true

pull-secret-misspelt:
  steps:
    - kubectl: create secret docker-registry regcred --docker-server private.test --docker-username ci --docker-password lab
    - {Deployment: mailer, image: "private.test/<ns>/mailer:1.4.0", imagePullSecrets: [{name: reg-cred}]}
    - unpulled: mailer
  expect: [image-pull-denied Deployment/mailer]
  cure: true

unauthorized-on-cri-o:
  synthetic: CRI-O's wording
  steps:
    - {Node: worker-a2}
    - {StatefulSet: pg, on: worker-a2, image: "registry.redhat.io/rhel9/postgresql-16:1"}
    - kubelet: pg
      waiting:
        reason: ErrImagePull
        message: 'initializing source docker://registry.redhat.io/rhel9/postgresql-16:1: unable to retrieve auth token: invalid username/password: unauthorized: Please login to the Red Hat Registry using your Customer Portal credentials.'
  expect: [image-pull-denied StatefulSet/pg]

registry-does-not-resolve:
  steps:
    - {Deployment: cart, image: "harbor.corp.test/shop/cart:7.1"}
    - {StatefulSet: sessions, image: "harbor.corp.test/infra/sessions:2.4"}
    - unpulled: cart sessions
  expect: [registry-unreachable Deployment/cart|StatefulSet/sessions -> Deployment/cart StatefulSet/sessions]

registry-rate-limit:
  synthetic: Docker Hub's answer through containerd
  steps:
    - {Node: worker-a3}
    - {Deployment: cache, on: worker-a3, image: "memcached:1.6"}
    - kubelet: cache
      waiting:
        reason: ErrImagePull
        message: 'failed to pull and unpack image "docker.io/library/memcached:1.6": failed to copy: httpReadSeeker: failed open: unexpected status code https://registry-1.docker.io/v2/library/memcached/manifests/sha256:d1faca3f650b469373dcd774fba31726af5252f4dd2435e6aee308dff5e8d3f1: 429 Too Many Requests - Server message: toomanyrequests: You have reached your unauthenticated pull rate limit. https://www.docker.com/increase-rate-limit'
  expect: [registry-unreachable Deployment/cache]

registry-certificate-untrusted:
  synthetic: CRI-O's wording
  steps:
    - {Node: worker-a4}
    - {Deployment: portal, on: worker-a4, image: "nexus.corp.test:8443/portal:5"}
    - kubelet: portal
      waiting:
        reason: ErrImagePull
        message: 'initializing source docker://nexus.corp.test:8443/portal:5: pinging container registry nexus.corp.test:8443: Get "https://nexus.corp.test:8443/v2/": tls: failed to verify certificate: x509: certificate signed by unknown authority'
  expect: [registry-unreachable Deployment/portal]

no-manifest-for-the-node:
  steps:
    - {Deployment: thumbnails, architecture: s390x}
    - unpulled: thumbnails
  expect: [image-wrong-architecture Deployment/thumbnails]

exec-format-error:
  synthetic: the program prints runc's line, since the lab has no foreign binary
  steps:
    - {Deployment: quotes, runs: fail 255, log: "exec /app/server: exec format error"}
    - crashing: quotes
  expect: [image-wrong-architecture Deployment/quotes]

no-image-in-list-on-cri-o:
  synthetic: CRI-O's wording, on an Arm node
  steps:
    - {Node: worker-a5, metadata: {labels: {kubernetes.io/arch: arm64}}, status: {nodeInfo: {architecture: arm64}}}
    - {Deployment: reports, on: worker-a5, image: "quay.io/acme/reports:9"}
    - kubelet: reports
      waiting:
        reason: ErrImagePull
        message: 'choosing an image from manifest list docker://quay.io/acme/reports:9: no image found in manifest list for architecture "arm64", variant "v8", OS "linux"'
  expect: [image-wrong-architecture Deployment/reports]
