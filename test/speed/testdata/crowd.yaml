# A pod as a cluster returns it, with its claim and PV. The benchmark adds managedFields, and fills in the words after x.
apiVersion: v1
kind: Pod
metadata:
  name: app-xAPP-7c9d8f6b54-xPOD
  generateName: app-xAPP-7c9d8f6b54-
  namespace: shop
  uid: 3f6c1c0e-5a0b-4d53-9a67-xPOD
  resourceVersion: "4821307"
  creationTimestamp: "2026-03-02T09:14:07Z"
  labels: {app.kubernetes.io/name: app-xAPP, app.kubernetes.io/instance: shop, app.kubernetes.io/version: 2.14.1, pod-template-hash: 7c9d8f6b54}
  annotations: {checksum/config: 9b74c9897bac770ffc029102a200c5de2a1f3c8e5d7b6a4f0e9d8c7b6a5f4e3d, prometheus.io/scrape: "true", prometheus.io/port: "9090"}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: app-xAPP-7c9d8f6b54, uid: 81d2a7be-11f0-4c3a-b5a9-xAPP, controller: true, blockOwnerDeletion: true}
spec:
  containers:
  - &container
    name: app
    image: registry.test/shop/app:2.14.1
    imagePullPolicy: IfNotPresent
    args: [--listen=:8080, --config=/etc/app/config.yaml]
    env:
    - {name: DB_HOST, value: db.shop.svc.cluster.local}
    - {name: LOG_LEVEL, value: info}
    - {name: CACHE_URL, value: "redis://cache.shop.svc.cluster.local:6379/0"}
    - {name: OTEL_RESOURCE_ATTRIBUTES, value: "service.namespace=shop,service.version=2.14.1,deployment.environment=production"}
    - {name: JAVA_TOOL_OPTIONS, value: "-XX:MaxRAMPercentage=75 -XX:+ExitOnOutOfMemoryError -Djava.io.tmpdir=/data/tmp"}
    - {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
    - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    - {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
    ports: [{name: http, containerPort: 8080, protocol: TCP}]
    readinessProbe: {httpGet: {path: /healthz, port: http, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}
    resources: {limits: {memory: 512Mi}, requests: {cpu: 100m, memory: 256Mi}}
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {name: data, mountPath: /data}
    - {name: config, mountPath: /etc/app}
    - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - <<: *container
    name: metrics
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-xNODE
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {fsGroup: 2000, runAsUser: 1000, runAsNonRoot: true}
  serviceAccountName: app
  terminationGracePeriodSeconds: 30
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: data-xAPP}}
  - {name: config, configMap: {name: app, defaultMode: 420}}
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  phase: xPHASE
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastProbeTime: null, lastTransitionTime: "2026-03-02T09:14:09Z"}
  - {type: Initialized, status: "True", lastProbeTime: null, lastTransitionTime: "2026-03-02T09:14:07Z"}
  - {type: Ready, status: "True", lastProbeTime: null, lastTransitionTime: "2026-03-02T09:14:19Z"}
  - {type: ContainersReady, status: "True", lastProbeTime: null, lastTransitionTime: "2026-03-02T09:14:19Z"}
  - {type: PodScheduled, status: "True", lastProbeTime: null, lastTransitionTime: "2026-03-02T09:14:07Z"}
  containerStatuses:
  - &status
    name: app
    containerID: containerd://5d41402abc4b2a76b9719d911017c5925d41402abc4b2a76b9719d911017c592
    image: registry.test/shop/app:2.14.1
    imageID: registry.test/shop/app@sha256:7d793037a0760186574b0282f2f435e77d793037a0760186574b0282f2f435e7
    ready: true
    started: true
    restartCount: 0
    lastState: {}
    state: {running: {startedAt: "2026-03-02T09:14:09Z"}}
  - <<: *status
    name: metrics
  hostIP: 192.0.2.17
  podIP: 198.51.100.42
  qosClass: Burstable
  startTime: "2026-03-02T09:14:07Z"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-xAPP, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, volumeName: pv-xAPP}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-xAPP}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, csi: {driver: ebs.csi.aws.com, volumeHandle: vol-xAPP, fsType: ext4}}
status: {phase: Bound}
