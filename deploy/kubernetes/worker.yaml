apiVersion: apps/v1
kind: Deployment
metadata:
  name: mr-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: worker}
    spec:
      serviceAccountName: mr
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      # SIGTERM drains a worker. What it has not finished by then is done again elsewhere.
      terminationGracePeriodSeconds: 600
      containers:
        - name: worker
          image: mr
          args:
            - worker
            - --coordinator=$(MR_COORDINATORS)
            - --dir=/scratch
            - --transport=$(MR_TRANSPORT)
          # The limits set the worker's slots and its memory: here 4 and 2G.
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {cpu: "4", memory: 4Gi}
          env:
            - {name: MR_SECRET_FILE, value: /etc/mr/secret}
            - {name: TMPDIR, value: /scratch}
          envFrom:
            - configMapRef: {name: mr}
            - secretRef: {name: mr-s3, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /etc/mr, readOnly: true}
            - {name: scratch, mountPath: /scratch}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: secret
          secret: {secretName: mr, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
