apiVersion: v2
name: hello
description: A small web server that shows a message.
type: application
version: 1.0.0
appVersion: 1.0.0
