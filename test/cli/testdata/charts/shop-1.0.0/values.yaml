token: none
storage: 1Gi
