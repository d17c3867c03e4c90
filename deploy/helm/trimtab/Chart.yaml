apiVersion: v2
name: trimtab
description: Runs chosen Trimtab controllers in the cluster, beside its own controller manager
type: application
version: 0.1.0
kubeVersion: ">=1.33.0-0"
