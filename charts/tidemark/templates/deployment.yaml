apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "tidemark.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tidemark.labels" . | nindent 8 }}
      annotations:
        checksum/worker-defaults: {{ include (print .Template.BasePath "/worker-defaults.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "tidemark.name" . }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tidemark.labels" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "tidemark.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/tidemark, operator]
          env:
            - name: WORKER_IMAGE
              value: {{ .Values.worker.image | default (include "tidemark.image" .) | quote }}
          args:
            - --worker-image=$(WORKER_IMAGE)
            - --lease-namespace={{ .Release.Namespace }}
            {{- with .Values.watchNamespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: worker-defaults, mountPath: /etc/tidemark, readOnly: true}
      volumes:
        - name: worker-defaults
          configMap:
            name: {{ include "tidemark.name" . }}
