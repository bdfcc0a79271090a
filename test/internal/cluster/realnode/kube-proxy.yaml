apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /run/node/kubeconfig}
mode: nftables
# Replies between pods then return through the node, also in a kernel that does not filter bridges.
nftables: {masqueradeAll: true}
# Zero leaves the machine's settings alone.
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
