apiVersion: v1
kind: Service
metadata:
  name: mr-coordinator
spec:
  clusterIP: None
  # Workers find out for themselves which one leads.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
  ports:
    - {name: quic, port: 7000, protocol: UDP}
    - {name: tcp, port: 7000, protocol: TCP}
    - {name: http, port: 7080, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mr-coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mr-coordinator
spec:
  replicas: 2
  serviceName: mr-coordinator
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
    spec:
      serviceAccountName: mr
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mr, app.kubernetes.io/component: coordinator}
      containers:
        - name: coordinator
          image: mr
          args:
            - coordinator
            - --listen=[::]:7000
            - --http=[::]:7080
            - --state=$(MR_STATE)
            - --transport=$(MR_TRANSPORT)
          ports:
            - {name: http, containerPort: 7080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # It holds the side files of every running job, which may be 512 MiB for each.
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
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
      volumes:
        - name: secret
          secret: {secretName: mr, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
