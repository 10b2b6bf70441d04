selector-misspelt:
  steps:
    - {Deployment: basket}
    - {Service: basket, selector: {app: baskett}}
    - ready: basket
  expect: [service-selector-mismatch Service/basket]
  cure: true
  cured: ["serves basket:80"]

selector-keeps-an-old-version:
  steps:
    - {StatefulSet: ratings, labels: {app: ratings, version: v2}}
    - {Deployment: details}
    - {Service: ratings, selector: {app: ratings, version: v1}}
    - ready: ratings details
  expect: [service-selector-mismatch Service/ratings]
  cure: true
  cured: ["serves ratings:80", "no endpointslices ~ name:details-"]

selector-uses-another-key:
  steps:
    - {Deployment: stock, labels: {app.kubernetes.io/name: stock}}
    - {Service: stock}
    - ready: stock
  expect: [service-selector-mismatch Service/stock]
  cure: true
  cured: ["serves stock:80"]

target-port-name-unknown:
  steps:
    - {Deployment: maps}
    - {Service: maps, to: web}
    - ready: maps
  expect: [service-port-mismatch Service/maps]
  cure: true
  cured: ["serves maps:80"]

target-port-number-wrong:
  steps:
    - {Deployment: tax, readiness: 8080/healthz}
    - {Service: tax, to: 80}
    - ready: tax
    - Deployment: invoicing
      env: {TAX_URL: "http://tax"}
      runs: depend $TAX_URL
      log: '<now> FATAL fetch tax rates: Get "http://tax/rates": dial tcp <$TAX_SERVICE_HOST>:80: connect: connection refused'
    - crashing: invoicing
  expect: [service-port-mismatch Service/tax -> Deployment/invoicing]
  cure: true
  cured: ["serves tax:80"]

target-protocol-wrong:
  steps:
    - {Deployment: statsd, ports: [{name: metrics, containerPort: 8125, protocol: UDP}]}
    - {Service: statsd, port: 8125, to: metrics}
    - ready: statsd
  expect: [service-port-mismatch Service/statsd]
  cure: true
  cured: ["endpointslices ~ protocol:UDP ~ port:8125"]

host-misspelt:
  steps:
    - {Deployment: postgres, runs: serve 5432, ports: [{containerPort: 5432}]}
    - {Service: postgres, port: 5432, to: 5432}
    - ready: postgres
    - Deployment: users
      env: {DB_HOST: postgress, DB_PORT: "5432"}
      runs: depend $DB_HOST:$DB_PORT
      log: |
        Traceback (most recent call last):
          File "/app/db.py", line 12, in connect
            conn = psycopg2.connect(host=HOST, port=PORT)
        psycopg2.OperationalError: could not translate host name "<$DB_HOST>" to address: Name or service not known
    - crashing: users
  expect: [wrong-address Deployment/users]
  cure: true

namespace-wrong-in-a-configmap:
  steps:
    - {Deployment: rates}
    - {Service: rates}
    - {ConfigMap: endpoints, data: {RATES_URL: "http://rates.staging.svc.cluster.local/v1"}}
    - ready: rates
    - Deployment: booking
      envFrom: [{configMapRef: {name: endpoints}}]
      runs: host=${RATES_URL#*//}; name=${host%%/*}; depend $RATES_URL
      log: |
        Error: getaddrinfo ENOTFOUND <$name>
            at GetAddrInfoReqWrap.onlookupall [as oncomplete] (node:dns:120:26) {
          errno: -3008,
          code: 'ENOTFOUND',
          syscall: 'getaddrinfo',
          hostname: '<$name>'
        }
    - crashing: booking
  expect: [wrong-address Deployment/booking|ConfigMap/endpoints]
  cure: true

port-wrong-in-an-argument:
  steps:
    - {Deployment: cache, runs: serve 6379, ports: [{containerPort: 6379}]}
    - {Service: cache, port: 6379, to: 6379}
    - ready: cache
    - Deployment: limiter
      args: [--redis, "cache:6380"]
      runs: port=${2#*:}; depend $2
      log: '{"level":"error","time":"<now>","msg":"redis ping","error":"dial tcp <$CACHE_SERVICE_HOST>:<$port>: i/o timeout"}'
    - crashing: limiter
  expect: [wrong-address Deployment/limiter]
  cure: true

ready-but-calling-a-wrong-name:
  steps:
    - {Deployment: shipping}
    - {Service: shipping}
    - ready: shipping
    - Deployment: cart
      env: {SHIPPING_HOST: shiping}
      runs: grumble reach $SHIPPING_HOST
      log: '<now> ERROR quote failed: Post "http://<$SHIPPING_HOST>/quote": dial tcp: lookup <$SHIPPING_HOST> on 10.244.0.1:53: no such host'
    - until: logs/cart ~ (?s)(no such host.*){8}
  expect: [wrong-address Deployment/cart]
  quiet: true
  cure: true
  cured: ["no logs/cart ~ no such host"]

password-refused:
  steps:
    - {StatefulSet: db, runs: serve 5432, ports: [{containerPort: 5432}]}
    - {Service: db, port: 5432, to: 5432}
    - {Secret: db-login, stringData: {password: tr0ub4dor-and-3}}
    - ready: db
    - Deployment: loyalty
      env: {DB_URL: "jdbc:postgresql://db:5432/loyalty", DB_PASSWORD: "secret:db-login/password"}
      log: |
        <now> ERROR 1 --- [main] com.zaxxer.hikari.pool.HikariPool : HikariPool-1 - Exception during pool initialization.
        org.postgresql.util.PSQLException: FATAL: password authentication failed for user "loyalty"
        	at org.postgresql.core.v3.ConnectionFactoryImpl.doAuthentication(ConnectionFactoryImpl.java:693)
        	at org.postgresql.Driver.connect(Driver.java:297)
    - crashing: loyalty
  expect: [dependency-refused Deployment/loyalty]
  quotes: password authentication failed

connection-limit-reached:
  steps:
    - {StatefulSet: mysql, runs: serve 3306, ports: [{containerPort: 3306}]}
    - {Service: mysql, port: 3306, to: 3306}
    - ready: mysql
    - {Deployment: wishlist, env: {MYSQL_ADDR: "mysql:3306"}, log: "<now> open database: Error 1040 (08004): Too many connections"}
    - crashing: wishlist
  expect: [dependency-refused Deployment/wishlist|StatefulSet/mysql]

writing-to-a-replica:
  steps:
    - {Deployment: redis-replica, runs: serve 6379, ports: [{containerPort: 6379}]}
    - {Service: redis-replica, port: 6379, to: 6379}
    - ready: redis-replica
    - Deployment: locks
      env: {REDIS_URL: "redis://redis-replica:6379/0"}
      log: |
        Traceback (most recent call last):
          File "/app/locks.py", line 30, in acquire
            client.set(key, token, nx=True)
        redis.exceptions.ReadOnlyError: You can't write against a read only replica.
    - crashing: locks
  expect: [dependency-refused Deployment/locks]

ingress-policy-omits-a-caller:
  synthetic: the lab does not enforce policies, so the program reports the time-out regardless
  steps:
    - {Deployment: ledger}
    - {Service: ledger}
    - {NetworkPolicy: ledger, podSelector: {matchLabels: {app: ledger}}, ingress: [{from: [{podSelector: {matchLabels: {app: treasury}}}]}]}
    - ready: ledger
    - {Deployment: refunds, env: {LEDGER_URL: "http://ledger"}, log: '<now> FATAL Get "http://ledger/balance": dial tcp <$LEDGER_SERVICE_HOST>:80: i/o timeout'}
    - crashing: refunds
  expect: [network-policy-blocks NetworkPolicy/ledger|Deployment/refunds]

egress-policy-omits-dns:
  synthetic: the lab does not enforce policies, so the program reports the time-out regardless
  steps:
    - {Deployment: geoip}
    - {Service: geoip}
    - {NetworkPolicy: egress, podSelector: {}, policyTypes: [Egress], egress: [{to: [{podSelector: {}}]}]}
    - ready: geoip
    - {Deployment: fraud, env: {GEOIP_ADDR: "geoip:80"}, log: '<now> FATAL dial tcp: lookup geoip on 10.96.0.10:53: read udp 10.244.0.31:41822->10.96.0.10:53: i/o timeout'}
    - crashing: fraud
  expect: [network-policy-blocks NetworkPolicy/egress|Deployment/fraud]

cluster-dns-scaled-away:
  alone: true
  steps:
    - {Deployment: coredns, replicas: 0, labels: {k8s-app: kube-dns}, ports: [{name: dns, containerPort: 53, protocol: UDP}], metadata: {namespace: kube-system, labels: {k8s-app: kube-dns}}}
    - {Service: kube-dns, clusterIP: 10.96.0.10, selector: {k8s-app: kube-dns}, ports: [{name: dns, port: 53, protocol: UDP}], metadata: {namespace: kube-system, labels: {k8s-app: kube-dns}}}
    - {Deployment: stores}
    - {Service: stores}
    - Deployment: locator
      pod: {dnsPolicy: None, dnsConfig: {nameservers: [10.96.0.10]}}
      env: {STORES_URL: "http://stores"}
      runs: depend $STORES_URL
      log: '<now> FATAL Get "http://stores/": dial tcp: lookup stores on 10.96.0.10:53: read udp 10.244.0.9:53311->10.96.0.10:53: read: connection refused'
    - ready: stores
    - crashing: locator
  expect: [scaled-to-zero Deployment/coredns@kube-system -> Deployment/locator]

cluster-dns-deleted:
  alone: true
  steps:
    - {Service: kube-dns, clusterIP: 10.96.0.10, selector: {k8s-app: kube-dns}, ports: [{name: dns, port: 53, protocol: UDP}], metadata: {namespace: kube-system, labels: {k8s-app: kube-dns}}}
    - {Deployment: plans}
    - {Service: plans}
    - Deployment: signup
      pod: {dnsPolicy: None, dnsConfig: {nameservers: [10.96.0.10]}}
      env: {PLANS_URL: "http://plans"}
      runs: depend $PLANS_URL
      log: "Error: getaddrinfo EAI_AGAIN plans\n    at GetAddrInfoReqWrap.onlookupall [as oncomplete] (node:dns:120:26)"
    - ready: plans
    - crashing: signup
  expect: [dns-unavailable Service/kube-dns@kube-system|Deployment/signup -> Deployment/signup]

pod-addresses-exhausted:
  synthetic: the AWS VPC CNI's wording
  steps:
    - {Node: worker-d1}
    - {Deployment: bids, on: worker-d1, replicas: 2}
    - {kubelet: bids, count: 2, waiting: {reason: ContainerCreating}}
    - event: pods/bids
      reason: FailedCreatePodSandBox
      message: 'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "42a4b5a58eeaa5574ce0d67158a61d9f9c39107db008a0cd78c241061e6e8b50": plugin type="aws-cni" name="aws-cni" failed (add): add cmd: failed to assign an IP address to container'
  later: 3m
  expect: [pod-network-unavailable Node/worker-d1|Deployment/bids -> Deployment/bids]

ingress-service-misspelt:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {Deployment: store}
    - {Service: store}
    - {Ingress: www, ingressClassName: <ns>, service: stor}
    - ready: store
  expect: [route-backend-broken Ingress/www]
  cure: true
  cured: ["ingresses/www ~ name:store,"]

ingress-names-the-container-port:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {Deployment: help}
    - {Service: help}
    - {Ingress: help, ingressClassName: <ns>, port: 8080}
    - ready: help
  expect: [route-backend-broken Ingress/help]
  cure: true
  cured: ['ingresses/help ~ number:80\}']

route-backend-absent:
  synthetic: no Gateway controller runs
  steps:
    - {GatewayClass: <ns>, controllerName: example.com/gateway, status: {conditions: [{type: Accepted, status: "True", reason: Accepted}]}}
    - {Gateway: public, gatewayClassName: <ns>, listeners: [{name: http, port: 80, protocol: HTTP}], status: {conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "True"}]}}
    - {Deployment: orders}
    - {Service: orders}
    - HTTPRoute: orders
      parentRefs: [{name: public}]
      rules: [{backendRefs: [{name: order, port: 80}]}]
      status: {parents: [{parentRef: {name: public}, controllerName: example.com/gateway, conditions: [{type: Accepted, status: "True"}, {type: ResolvedRefs, status: "False", reason: BackendNotFound, message: Service "order" not found}]}]}
    - ready: orders
  expect: [route-backend-broken HTTPRoute/orders]

ingress-class-misspelt:
  steps:
    - {IngressClass: traefik, controller: traefik.io/ingress-controller}
    - {Deployment: status}
    - {Service: status}
    - {Ingress: status, ingressClassName: treafik}
    - ready: status
  expect: [route-not-served Ingress/status]
  cure: true
  cured: ["ingresses/status ~ ingressClassName:traefik"]

route-parent-absent:
  steps:
    - {Deployment: partners}
    - {Service: partners}
    - {HTTPRoute: partners, parentRefs: [{name: external}], rules: [{backendRefs: [{name: partners, port: 80}]}]}
    - ready: partners
  expect: [route-not-served HTTPRoute/partners]

tls-secret-absent:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {Deployment: login}
    - {Service: login}
    - {Ingress: login, ingressClassName: <ns>, tls: [{hosts: [login.example.com], secretName: login-tls}]}
    - ready: login
  later: 20m
  expect: [certificate-invalid Ingress/login]

certificate-expired:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {certificate: pay-tls, host: pay.example.com, days: 30}
    - {Deployment: pay}
    - {Service: pay}
    - {Ingress: pay, ingressClassName: <ns>, tls: [{hosts: [pay.example.com], secretName: pay-tls}]}
    - ready: pay
  later: 800h
  expect: [certificate-invalid Ingress/pay|Secret/pay-tls]

certificate-expires-tomorrow:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {certificate: wildcard, host: "*.example.com", days: 90}
    - {Deployment: jobs}
    - {Service: jobs}
    - {Ingress: jobs, ingressClassName: <ns>, tls: [{hosts: [jobs.example.com], secretName: wildcard}]}
    - ready: jobs
  later: 2140h
  expect: [certificate-invalid Ingress/jobs|Secret/wildcard]

certificate-for-another-host:
  steps:
    - {IngressClass: <ns>, controller: k8s.io/ingress-nginx}
    - {certificate: site-tls, host: "*.staging.example.com", days: 90}
    - {Deployment: news}
    - {Service: news}
    - {Ingress: news, ingressClassName: <ns>, tls: [{hosts: [news.example.com], secretName: site-tls}]}
    - ready: news
  expect: [certificate-invalid Ingress/news|Secret/site-tls]

load-balancer-never-came:
  steps:
    - {Deployment: mqtt}
    - {Service: mqtt, type: LoadBalancer}
    - ready: mqtt
  later: 30m
  expect: [load-balancer-pending Service/mqtt]
