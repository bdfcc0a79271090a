kind: Deployment
replicas: 3
image: shop:1
port: http
message: hello
# The pods' labels are app and component. The selectors have both, or only app.
component: master
selectsComponent: true
certificate: false
# A Job runs at these events, and its pod behaves as the test cluster is told.
hook: ""
hookBehaviour: ""
