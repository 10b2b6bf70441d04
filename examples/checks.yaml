apiVersion: intellect/v1
checks:
  - code: single-replica
    kind: Deployment
    when: object.spec.?replicas.orValue(1) == 1
    severity: info
    message: has one replica, so every restart is an outage
    advice: Run at least two

  - code: memory-unbounded
    kind: Deployment
    when: object.spec.template.spec.containers.exists(c, !c.?resources.?limits.?memory.hasValue())
    message: >-
      sets no memory limit on
      {{ object.spec.template.spec.containers.filter(c, !c.?resources.?limits.?memory.hasValue()).map(c, c.name).join(", ") }}
    advice: Set a limit, so that a leak cannot starve its neighbours

  - code: backup-overdue
    kind: CronJob
    selector: role=backup
    when: >-
      now - timestamp(object.?status.?lastSuccessfulTime.orValue(object.metadata.creationTimestamp)) > duration("26h")
    severity: critical
    message: has not succeeded for more than a day
    advice: Read the log of its last Job
