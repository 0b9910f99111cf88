# A deployment and a nightly job that share a ReadWriteMany volume of csi-driver-nfs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      securityContext:
        fsGroup: 2000
      containers:
        - name: web
          image: nginx
          volumeMounts:
            - {name: uploads, mountPath: /srv/uploads}
            - {name: tls, mountPath: /etc/tls}
      volumes:
        - name: uploads
          persistentVolumeClaim:
            claimName: uploads
        - name: tls
          secret:
            secretName: web-tls
            defaultMode: 0400
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: thumbnails
  namespace: shop
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          securityContext:
            fsGroup: 3000
            fsGroupChangePolicy: OnRootMismatch
          containers:
            - name: thumbnails
              image: busybox
              volumeMounts:
                - {name: uploads, mountPath: /uploads}
          volumes:
            - name: uploads
              persistentVolumeClaim:
                claimName: uploads
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: uploads
  namespace: shop
spec:
  storageClassName: nfs
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: nfs
provisioner: nfs.csi.k8s.io
parameters:
  server: nfs.example.com
  share: /export
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: nfs.csi.k8s.io
spec:
  attachRequired: false
  fsGroupPolicy: File
