# Three etcd members under etcd-launcher, without TLS. Set the image, and see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: etcd
spec:
  clusterIP: None
  # Members must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
    - {name: launcher, port: 9095}
---
# For clients: only members that are ready.
apiVersion: v1
kind: Service
metadata:
  name: etcd-client
spec:
  selector: {app.kubernetes.io/name: etcd}
  ports:
    - {name: client, port: 2379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  serviceName: etcd
  replicas: 3
  # In order, the first member would wait for a quorum and the second for the first.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: etcd}
    spec:
      automountServiceAccountToken: false
      # They would add ETCD_* variables, which etcd reads as settings.
      enableServiceLinks: false
      # A healthy stop can take 45 s. A stuck etcd is ended without waiting for this.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: etcd}
      containers:
        - name: etcd
          image: localhost/etcd-launcher:latest
          imagePullPolicy: IfNotPresent
          # Not `command`, which would replace the launcher.
          args:
            - etcd
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=http://$(POD_NAME).$(DOMAIN):2379
            - --initial-advertise-peer-urls=http://$(POD_NAME).$(DOMAIN):2380
            # The founders. Leave this as it is when the cluster grows.
            - --initial-cluster=etcd-0=http://etcd-0.$(DOMAIN):2380,etcd-1=http://etcd-1.$(DOMAIN):2380,etcd-2=http://etcd-2.$(DOMAIN):2380
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: DOMAIN
              value: etcd.$(POD_NAMESPACE).svc
            # Unset until join.yaml is applied, so that the founders can form the cluster.
            - name: LAUNCHER_JOIN
              valueFrom:
                configMapKeyRef: {name: etcd-join, key: endpoints, optional: true}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: launcher, containerPort: 9095}
          # No start-up probe: /livez passes for as long as a start is waiting or working.
          livenessProbe:
            httpGet: {path: /livez, port: 9095}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: 9095}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
