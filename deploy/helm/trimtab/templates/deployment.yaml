{{- $name := include "trimtab.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0} # A standby is warm before a leader goes.
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trimtab.selector" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trimtab.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trimtab
          image: {{ required "image: name the image that you pushed, as in --set image=registry.example/trimtab:VERSION" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - run
            - --controllers={{ include "trimtab.chosen" . | fromYaml | keys | sortAlpha | join "," }}
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            - --leader-elect-resource-name={{ $name }}
            - --sharding={{ .Values.sharding | default "off" }}
            {{- if include "trimtab.servesWebhook" . }}
            - --vpa-webhook-service={{ .Release.Namespace }}/{{ $name }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: secure, containerPort: 10257}
            {{- if include "trimtab.servesWebhook" . }}
            - {name: webhook, containerPort: 10262}
            {{- end }}
          livenessProbe:
            httpGet: {path: /livez, port: secure, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: secure, scheme: HTTPS}
            periodSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
