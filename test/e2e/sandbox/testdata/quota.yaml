# The quotas come last, and one counts a kind that is new to the cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: only}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: Service, metadata: {name: first, namespace: team}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: second, namespace: team}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: small, namespace: team}, spec: {hard: {services: 1}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: gadgets}, spec: {hard: {count/gadgets.example.com: 1}}}
