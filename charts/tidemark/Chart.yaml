apiVersion: v2
name: tidemark
description: An operator that turns purchase events in Kafka into exact revenue per window
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.31.0-0"
