//! The image for Gardener, as etcd-druid runs it.
