# Apply this once the founders are ready, and not before. From then on, a pod with an empty volume
# joins the cluster and never founds one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: etcd-join
data:
  endpoints: http://etcd-0.etcd:2379,http://etcd-1.etcd:2379,http://etcd-2.etcd:2379
