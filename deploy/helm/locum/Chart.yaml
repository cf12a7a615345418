apiVersion: v2
name: locum
description: The services of one locum.yaml, each with its own replicas, secret and network policy.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
