//! The Helm chart on a whole Kubernetes.
