# Process 1 of the real node. It runs in the node's directory, and ends when any of its services does.
set -euo pipefail

mount --make-rshared /
for dir in /run /var/lib /var/log /opt; do
  mount -t tmpfs -o mode=755 tmpfs "$dir"
done
# The settings name their files by this path.
ln -s "$PWD" /run/node
hostname {{.Name}}

# No link leads out. Services need the default route, which ends at the bridge.
ip link set lo up
ip link add node0 type bridge
ip address add {{.IP}}/24 dev node0
ip link set node0 up
ip route add default dev node0
echo 1 >/proc/sys/net/ipv4/ip_forward

agent sockets sockets.sock &
containerd --config containerd.toml &
kube-proxy --config kube-proxy.yaml &
{
  until ctr --address containerd.sock version &>/dev/null; do sleep 0.1; done
  exec kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip {{.IP}}
} &
wait -n
