apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/node/containerd.sock
featureGates: {KubeletInUserNamespace: true}
# The node has no cgroups, so no limit is enforced.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
# How full the machine is must not evict a pod or an image.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%}
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
makeIPTablesUtilChains: false
registryPullQPS: 0
# Only the node's own network reaches the kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
