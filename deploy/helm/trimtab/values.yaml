# Trimtab's image, as in registry.example/trimtab:VERSION. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The controllers to run, such as [rollback-controller]. Required. files/controllers.yaml has the choice, and the rights of each.
controllers: []
# Set this once the cluster's own manager no longer runs the built-in controllers among them: two of one kind undo each other's work.
builtInsAreOffElsewhere: false
# Install the CRDs that they need. Uninstalling keeps those, since deleting a CRD deletes its objects.
crds: true

replicas: 2
# With "namespace" every replica works. With "off" one leads, and the others stand by.
sharding: "off"
# More flags of "trimtab run".
extraArgs: []

# There is no budget for a single replica.
disruptionBudget:
  maxUnavailable: 1

resources:
  requests: {cpu: 50m, memory: 128Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
