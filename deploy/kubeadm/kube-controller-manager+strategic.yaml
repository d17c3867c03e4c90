# Give kubeadm this folder with --patches, at init, join and every upgrade.
spec:
  containers:
    - name: kube-controller-manager
      image: registry.example/trimtab:VERSION # Where you pushed it.
