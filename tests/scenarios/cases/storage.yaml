class-misspelt:
  steps:
    - {StorageClass: premium-nvme, provisioner: kubernetes.io/no-provisioner}
    - {PersistentVolume: <ns>-a, storageClassName: premium-nvme}
    - {PersistentVolumeClaim: assets, storageClassName: premium-nmve}
    - {Deployment: cms, mounts: {/assets: assets}}
    - unscheduled: cms
  expect: [storage-class-missing PersistentVolumeClaim/assets -> Deployment/cms]
  cure: true

no-default-class:
  steps:
    - StatefulSet: mongo
      mounts: {/data: null}
      volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}}]
    - unscheduled: mongo
  expect: [storage-class-missing PersistentVolumeClaim/data-mongo-0 -> StatefulSet/mongo]

provisioner-not-installed:
  steps:
    - {StorageClass: <ns>, provisioner: ebs.csi.aws.com}
    - {PersistentVolumeClaim: builds, storageClassName: <ns>}
    - {Deployment: runner, mounts: {/builds: builds}}
    - unscheduled: runner
    - until: events ~ ExternalProvisioning
  later: 10m
  expect: [volume-unbound PersistentVolumeClaim/builds -> Deployment/runner]

provisioner-fails:
  synthetic: a CSI provisioner's event
  steps:
    - {StorageClass: <ns>, provisioner: pd.csi.storage.gke.io}
    - {PersistentVolumeClaim: scratch, storageClassName: <ns>, size: 900Gi}
    - {Job: genome, runs: "true", mounts: {/scratch: scratch}}
    - unscheduled: genome
    - event: persistentvolumeclaims/scratch
      from: pd.csi.storage.gke.io
      reason: ProvisioningFailed
      message: 'failed to provision volume with StorageClass "<ns>": rpc error: code = ResourceExhausted desc = CreateVolume failed: Quota ''SSD_TOTAL_GB'' exceeded.  Limit: 500.0 in region europe-west1.'
  expect: [volume-unbound PersistentVolumeClaim/scratch -> Job/genome]
  quotes: SSD_TOTAL_GB

only-volume-too-small:
  steps:
    - {StorageClass: <ns>, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
    - {PersistentVolume: <ns>-a, storageClassName: <ns>, size: 5Gi}
    - {PersistentVolumeClaim: footage, storageClassName: <ns>, size: 20Gi}
    - {Deployment: recorder, mounts: {/footage: footage}}
    - unscheduled: recorder
  expect: [volume-unbound PersistentVolumeClaim/footage -> Deployment/recorder]

only-volume-in-another-mode:
  steps:
    - {StorageClass: <ns>, provisioner: kubernetes.io/no-provisioner}
    - {PersistentVolume: <ns>-a, storageClassName: <ns>}
    - {PersistentVolumeClaim: shared, storageClassName: <ns>, accessModes: [ReadWriteMany]}
    - {Pod: editor, mounts: {/shared: shared}}
    - unscheduled: editor
  expect: [volume-unbound PersistentVolumeClaim/shared -> Pod/editor]

named-volume-taken:
  steps:
    - {StorageClass: <ns>, provisioner: kubernetes.io/no-provisioner}
    - {PersistentVolume: <ns>-a, storageClassName: <ns>}
    - {PersistentVolumeClaim: first, storageClassName: <ns>}
    - until: persistentvolumeclaims/first ~ phase:Bound
    - {PersistentVolumeClaim: second, storageClassName: <ns>, volumeName: <ns>-a}
    - {Deployment: restore, mounts: {/data: second}}
    - unscheduled: restore
  expect: [volume-unbound PersistentVolumeClaim/second -> Deployment/restore]

folder-gone-from-the-node:
  steps:
    - {PersistentVolume: <ns>-a, storageClassName: <ns>}
    - node: rmdir /run/disks/<ns>-a
    - {PersistentVolumeClaim: blocks, storageClassName: <ns>}
    - {StatefulSet: chain, mounts: {/blocks: blocks}}
    - until: events ~ FailedMount ~ count:[3-9]
  later: 3m
  expect: [volume-unattachable PersistentVolumeClaim/blocks -> StatefulSet/chain]

volume-in-another-zone:
  steps:
    - PersistentVolume: <ns>-a
      storageClassName: <ns>
      csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0a1b2c3d4e5f60718}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1c]}]}]}}
    - {PersistentVolumeClaim: home, storageClassName: <ns>}
    - until: persistentvolumeclaims ~ phase:Bound
    - {Deployment: jenkins, mounts: {/home: home}}
    - unscheduled: jenkins
  expect: [volume-unattachable PersistentVolumeClaim/home -> Deployment/jenkins]

still-attached-elsewhere:
  synthetic: the attach controller's event
  steps:
    - {Node: worker-e1}
    - {PersistentVolume: <ns>-a, storageClassName: <ns>, csi: {driver: disk.csi.azure.com, volumeHandle: disk-71}}
    - {PersistentVolumeClaim: spool, storageClassName: <ns>}
    - until: persistentvolumeclaims ~ phase:Bound
    - {StatefulSet: mail, on: worker-e1, mounts: {/spool: spool}}
    - {kubelet: mail, waiting: {reason: ContainerCreating}}
    - event: pods/mail
      from: attachdetach-controller
      reason: FailedAttachVolume
      message: Multi-Attach error for volume "<ns>-a" Volume is already exclusively attached to one node and can't be attached to another
  later: 8m
  expect: [volume-unattachable PersistentVolumeClaim/spool -> StatefulSet/mail]
