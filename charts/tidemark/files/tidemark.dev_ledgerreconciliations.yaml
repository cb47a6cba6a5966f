---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ledgerreconciliations.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: LedgerReconciliation
    listKind: LedgerReconciliationList
    plural: ledgerreconciliations
    shortNames:
    - ledger
    singular: ledgerreconciliation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.active.date
      name: Running
      type: string
    - jsonPath: .status.history[0].date
      name: Last Day
      type: string
    - jsonPath: .status.history[0].outcome.flagged
      name: Flagged
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LedgerReconciliation matches two ledgers day by day, and writes the outcome to Delta tables.
          Deleting it leaves the tables.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the desired state.
            properties:
              daysBack:
                default: 1
                description: 'DaysBack says which day {date} means: 1 is the day before
                  the scheduled time, and 0 the same day.'
                format: int32
                maximum: 366
                minimum: 0
                type: integer
              image:
                description: 'Image is the pods'' image. Default: the operator''s.'
                maxLength: 512
                pattern: ^[^\s]+$
                type: string
              inputTimeout:
                default: 6h
                description: InputTimeout is how long after its scheduled time a day
                  waits for its inputs before it fails. A rerun does not wait.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole milliseconds from 0s to 720h, with the units
                    h, m, s or ms (write 1d as 24h)
                  rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                    && duration(self) <= duration('720h')
              left:
                description: Left is one ledger, such as the core system's.
                properties:
                  fields:
                    default: {}
                    description: Fields are paths into a JSON record, or names of
                      CSV columns.
                    properties:
                      amount:
                        default: amount
                        description: Amount is a number or a decimal string.
                        maxLength: 256
                        minLength: 1
                        type: string
                      transactionID:
                        default: transaction_id
                        description: TransactionID is what the ledgers are joined
                          on.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                  input:
                    description: Input says how amounts are written.
                    properties:
                      amount:
                        description: 'Amount is for a ledger in cents, say. Default:
                          decimals in whole units.'
                        properties:
                          encoding:
                            default: Decimal
                            description: |-
                              Encoding is Base64 for the decimals of Debezium and Kafka Connect in JSON: an unscaled integer in two's
                              complement, or an object of scale and value.
                            enum:
                            - Decimal
                            - Base64
                            type: string
                          scale:
                            description: 'Scale is the number of decimals that are
                              implied: 2 for cents, 6 for micros.'
                            format: int32
                            maximum: 38
                            minimum: 0
                            type: integer
                        type: object
                      csv:
                        description: CSV settles what a CSV file leaves open. Without
                          it, the day fails at the first ambiguous amount.
                        properties:
                          decimalMark:
                            description: DecimalMark says whether 1,234 is a thousand
                              and more (Point) or one and a bit (Comma).
                            enum:
                            - Point
                            - Comma
                            type: string
                        required:
                        - decimalMark
                        type: object
                    type: object
                  marker:
                    description: |-
                      Marker names a file in the directory, such as _SUCCESS, that is written last. Until then the day waits.
                      Without a marker, the day starts as soon as there is any file.
                    maxLength: 128
                    pattern: ^[-_.A-Za-z0-9]*[A-Za-z0-9]$
                    type: string
                  s3:
                    description: S3 holds static keys. Without it the pod's workload
                      identity or environment is used.
                    properties:
                      accessKeyID:
                        description: AccessKeyID holds the key's ID.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      secretAccessKey:
                        description: SecretAccessKey holds the key's secret.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - accessKeyID
                    - secretAccessKey
                    type: object
                  url:
                    description: |-
                      URL starts with s3://, gs://, azblob:// or file://. In a cluster, a file:// directory must be on a volume
                      that podTemplate mounts into every worker.
                    maxLength: 1024
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - fieldPath: .url
                  message: must hold {date}, or every day would read the same files
                  rule: '!has(self.url) || self.url.contains(''{date}'')'
                - fieldPath: .url
                  message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                    or file:///PATH
                  rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                - fieldPath: .url
                  message: must not hold credentials; use a Secret or workload identity
                  rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
                - fieldPath: .s3
                  message: applies only to an s3:// URL
                  rule: '!has(self.s3) || !has(self.url) || self.url.startsWith(''s3://'')'
              output:
                description: Output receives the tables bronze/left, bronze/right,
                  silver and gold. Each resource needs its own.
                properties:
                  s3:
                    description: S3 holds static keys. Without it the pod's workload
                      identity or environment is used.
                    properties:
                      accessKeyID:
                        description: AccessKeyID holds the key's ID.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      secretAccessKey:
                        description: SecretAccessKey holds the key's secret.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - accessKeyID
                    - secretAccessKey
                    type: object
                  url:
                    description: |-
                      URL starts with s3://, gs://, azblob:// or file://. In a cluster, a file:// directory must be on a volume
                      that podTemplate mounts into every worker.
                    maxLength: 1024
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - fieldPath: .url
                  message: 'must not hold {date}: every day goes into the same tables'
                  rule: '!has(self.url) || !self.url.contains(''{date}'')'
                - fieldPath: .url
                  message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                    or file:///PATH
                  rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                - fieldPath: .url
                  message: must not hold credentials; use a Secret or workload identity
                  rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
                - fieldPath: .s3
                  message: applies only to an s3:// URL
                  rule: '!has(self.s3) || !has(self.url) || self.url.startsWith(''s3://'')'
              parallelism:
                default: 2
                description: Parallelism is the number of pods that share the scan,
                  and then the join.
                format: int32
                maximum: 64
                minimum: 1
                type: integer
              podTemplate:
                description: PodTemplate is a partial pod template, merged over the
                  operator's as kubectl patch would. The container is named worker.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reruns:
                description: Reruns are days to run now, once each. To run one again,
                  raise its attempt.
                items:
                  description: LedgerRerun asks for one run of a day.
                  properties:
                    attempt:
                      description: 'Attempt is a counter: raise it to run the day
                        again.'
                      format: int64
                      minimum: 0
                      type: integer
                    date:
                      description: Date is the day.
                      format: date
                      maxLength: 10
                      type: string
                  required:
                  - date
                  type: object
                maxItems: 400
                type: array
                x-kubernetes-list-map-keys:
                - date
                x-kubernetes-list-type: map
              resources:
                description: |-
                  Resources are those of each pod, which works on one unit for every 256Mi of its memory limit, up to six.
                  Default: the operator's worker.resources.
                properties:
                  limits:
                    description: Limits are what the container may use.
                    properties:
                      cpu:
                        allOf:
                        - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                        anyOf:
                        - type: integer
                        - type: string
                        description: CPU is in cores, such as 2 or 500m.
                        x-kubernetes-int-or-string: true
                      memory:
                        allOf:
                        - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory is in bytes, such as 2Gi.
                        x-kubernetes-int-or-string: true
                    type: object
                  requests:
                    description: Requests are what the scheduler reserves.
                    properties:
                      cpu:
                        allOf:
                        - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                        anyOf:
                        - type: integer
                        - type: string
                        description: CPU is in cores, such as 2 or 500m.
                        x-kubernetes-int-or-string: true
                      memory:
                        allOf:
                        - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory is in bytes, such as 2Gi.
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
              retries:
                default: 3
                description: Retries is how often each stage is tried again after
                  an error. A pod that is killed, evicted or pre-empted uses none.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              right:
                description: Right is the other ledger, such as the payment gateway's.
                properties:
                  fields:
                    default: {}
                    description: Fields are paths into a JSON record, or names of
                      CSV columns.
                    properties:
                      amount:
                        default: amount
                        description: Amount is a number or a decimal string.
                        maxLength: 256
                        minLength: 1
                        type: string
                      transactionID:
                        default: transaction_id
                        description: TransactionID is what the ledgers are joined
                          on.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                  input:
                    description: Input says how amounts are written.
                    properties:
                      amount:
                        description: 'Amount is for a ledger in cents, say. Default:
                          decimals in whole units.'
                        properties:
                          encoding:
                            default: Decimal
                            description: |-
                              Encoding is Base64 for the decimals of Debezium and Kafka Connect in JSON: an unscaled integer in two's
                              complement, or an object of scale and value.
                            enum:
                            - Decimal
                            - Base64
                            type: string
                          scale:
                            description: 'Scale is the number of decimals that are
                              implied: 2 for cents, 6 for micros.'
                            format: int32
                            maximum: 38
                            minimum: 0
                            type: integer
                        type: object
                      csv:
                        description: CSV settles what a CSV file leaves open. Without
                          it, the day fails at the first ambiguous amount.
                        properties:
                          decimalMark:
                            description: DecimalMark says whether 1,234 is a thousand
                              and more (Point) or one and a bit (Comma).
                            enum:
                            - Point
                            - Comma
                            type: string
                        required:
                        - decimalMark
                        type: object
                    type: object
                  marker:
                    description: |-
                      Marker names a file in the directory, such as _SUCCESS, that is written last. Until then the day waits.
                      Without a marker, the day starts as soon as there is any file.
                    maxLength: 128
                    pattern: ^[-_.A-Za-z0-9]*[A-Za-z0-9]$
                    type: string
                  s3:
                    description: S3 holds static keys. Without it the pod's workload
                      identity or environment is used.
                    properties:
                      accessKeyID:
                        description: AccessKeyID holds the key's ID.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      secretAccessKey:
                        description: SecretAccessKey holds the key's secret.
                        properties:
                          key:
                            description: Key is the entry within it.
                            maxLength: 253
                            pattern: ^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - accessKeyID
                    - secretAccessKey
                    type: object
                  url:
                    description: |-
                      URL starts with s3://, gs://, azblob:// or file://. In a cluster, a file:// directory must be on a volume
                      that podTemplate mounts into every worker.
                    maxLength: 1024
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - fieldPath: .url
                  message: must hold {date}, or every day would read the same files
                  rule: '!has(self.url) || self.url.contains(''{date}'')'
                - fieldPath: .url
                  message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                    or file:///PATH
                  rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                - fieldPath: .url
                  message: must not hold credentials; use a Secret or workload identity
                  rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
                - fieldPath: .s3
                  message: applies only to an s3:// URL
                  rule: '!has(self.s3) || !has(self.url) || self.url.startsWith(''s3://'')'
              schedule:
                default: 0 0 * * *
                description: |-
                  Schedule is a five-field cron expression in timeZone, @hourly, @daily, or never. One day runs at a time,
                  and days that were missed are caught up in order.
                maxLength: 128
                pattern: ^(never|@(hourly|daily)|[-0-9*/,]+( +[-0-9A-Za-z*/,?]+){4})$
                type: string
              serviceAccountName:
                description: 'ServiceAccountName names an existing account, such as
                  one with a workload identity. Default: the namespace''s default.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              skip:
                description: Skip lists days that are not to run, such as holidays.
                  A failure of such a day is forgotten.
                items:
                  description: Date is a day, such as 2026-01-31.
                  format: date
                  maxLength: 10
                  type: string
                maxItems: 400
                type: array
                x-kubernetes-list-type: set
              startDate:
                description: |-
                  StartDate is the first day to reconcile. Default: that of the first scheduled time after the resource is created.
                  Days before one that the schedule has already started need reruns.
                format: date
                maxLength: 10
                type: string
              suspend:
                description: Suspend starts no further day. The day that is running
                  finishes.
                type: boolean
              timeZone:
                default: UTC
                description: TimeZone, such as Europe/London, is that of the schedule
                  and its days.
                maxLength: 64
                pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                type: string
            required:
            - left
            - output
            - right
            type: object
          status:
            default: {}
            description: Status is what the operator last saw.
            properties:
              active:
                description: Active is the day that is running.
                properties:
                  date:
                    description: Date is the day.
                    format: date
                    maxLength: 10
                    type: string
                  finishedAt:
                    description: FinishedAt is when it succeeded or failed.
                    format: date-time
                    type: string
                  id:
                    description: ID names the plan in the output store.
                    format: int64
                    type: integer
                  job:
                    description: Job names the current stage's Job, or the last.
                    type: string
                  message:
                    description: Message explains Reason.
                    type: string
                  notBefore:
                    description: NotBefore is when that Job may start.
                    format: date-time
                    type: string
                  outcome:
                    description: Outcome is set if the run succeeded.
                    properties:
                      flagged:
                        description: Flagged counts the flagged IDs.
                        format: int64
                        type: integer
                      flags:
                        additionalProperties:
                          format: int64
                          type: integer
                        description: Flags counts them by reason.
                        type: object
                      left:
                        description: Left holds the left ledger's control totals.
                        properties:
                          flagged:
                            description: Flagged rows have their ID in gold.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          in:
                            description: In is the sum of the rest.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          matched:
                            description: Matched rows agree with the other ledger.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          unreadable:
                            description: Unreadable rows are in bronze, with their
                              error.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                        required:
                        - flagged
                        - in
                        - matched
                        - unreadable
                        type: object
                      plan:
                        description: Plan says how the day was joined.
                        type: string
                      right:
                        description: Right holds the right ledger's control totals.
                        properties:
                          flagged:
                            description: Flagged rows have their ID in gold.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          in:
                            description: In is the sum of the rest.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          matched:
                            description: Matched rows agree with the other ledger.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                          unreadable:
                            description: Unreadable rows are in bronze, with their
                              error.
                            properties:
                              amount:
                                description: Amount is their exact sum.
                                type: string
                              rows:
                                description: Rows is their number.
                                format: int64
                                type: integer
                            required:
                            - amount
                            - rows
                            type: object
                        required:
                        - flagged
                        - in
                        - matched
                        - unreadable
                        type: object
                      unchanged:
                        description: Unchanged says that the tables held this outcome
                          already.
                        type: boolean
                    required:
                    - flagged
                    - left
                    - plan
                    - right
                    type: object
                  reason:
                    description: Reason names what the run is waiting for, is retrying
                      after, or failed of.
                    type: string
                  stage:
                    description: Stage is the current stage, or the one in which the
                      run ended.
                    type: string
                  stages:
                    description: Stages are those that have begun.
                    items:
                      description: LedgerStageStatus is how a stage has gone.
                      properties:
                        finishedAt:
                          description: FinishedAt is when it succeeded.
                          format: date-time
                          type: string
                        interruptions:
                          description: Interruptions counts the tries after a pod
                            was killed.
                          format: int32
                          type: integer
                        name:
                          description: Name is the stage.
                          type: string
                        pods:
                          description: Pods is how many pods share it.
                          format: int32
                          type: integer
                        podsDone:
                          description: PodsDone is how many of them have finished.
                          format: int32
                          type: integer
                        retries:
                          description: Retries counts the tries after an error.
                          format: int32
                          type: integer
                        startedAt:
                          description: StartedAt is when it first began.
                          format: date-time
                          type: string
                      required:
                      - interruptions
                      - name
                      - pods
                      - podsDone
                      - retries
                      - startedAt
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  startedAt:
                    description: StartedAt is when the run began.
                    format: date-time
                    type: string
                  waitUntil:
                    description: WaitUntil is when a missing input becomes a failure.
                    format: date-time
                    type: string
                required:
                - date
                - stage
                - startedAt
                - waitUntil
                type: object
              conditions:
                description: |-
                  Conditions are Ready, Reconciling and Stalled as kstatus reads them. A day that runs or waits leaves Ready
                  True, so that it holds up no deployment; a failed day makes Stalled True.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failedDays:
                description: FailedDays are the days whose last run failed. A day
                  leaves the list by a rerun that succeeds, or by spec.skip.
                items:
                  description: Date is a day, such as 2026-01-31.
                  format: date
                  maxLength: 10
                  type: string
                type: array
              history:
                description: History holds the last runs that ended, newest first.
                items:
                  description: LedgerRun is one run of a day.
                  properties:
                    date:
                      description: Date is the day.
                      format: date
                      maxLength: 10
                      type: string
                    finishedAt:
                      description: FinishedAt is when it succeeded or failed.
                      format: date-time
                      type: string
                    id:
                      description: ID names the plan in the output store.
                      format: int64
                      type: integer
                    job:
                      description: Job names the current stage's Job, or the last.
                      type: string
                    message:
                      description: Message explains Reason.
                      type: string
                    notBefore:
                      description: NotBefore is when that Job may start.
                      format: date-time
                      type: string
                    outcome:
                      description: Outcome is set if the run succeeded.
                      properties:
                        flagged:
                          description: Flagged counts the flagged IDs.
                          format: int64
                          type: integer
                        flags:
                          additionalProperties:
                            format: int64
                            type: integer
                          description: Flags counts them by reason.
                          type: object
                        left:
                          description: Left holds the left ledger's control totals.
                          properties:
                            flagged:
                              description: Flagged rows have their ID in gold.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            in:
                              description: In is the sum of the rest.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            matched:
                              description: Matched rows agree with the other ledger.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            unreadable:
                              description: Unreadable rows are in bronze, with their
                                error.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                          required:
                          - flagged
                          - in
                          - matched
                          - unreadable
                          type: object
                        plan:
                          description: Plan says how the day was joined.
                          type: string
                        right:
                          description: Right holds the right ledger's control totals.
                          properties:
                            flagged:
                              description: Flagged rows have their ID in gold.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            in:
                              description: In is the sum of the rest.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            matched:
                              description: Matched rows agree with the other ledger.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                            unreadable:
                              description: Unreadable rows are in bronze, with their
                                error.
                              properties:
                                amount:
                                  description: Amount is their exact sum.
                                  type: string
                                rows:
                                  description: Rows is their number.
                                  format: int64
                                  type: integer
                              required:
                              - amount
                              - rows
                              type: object
                          required:
                          - flagged
                          - in
                          - matched
                          - unreadable
                          type: object
                        unchanged:
                          description: Unchanged says that the tables held this outcome
                            already.
                          type: boolean
                      required:
                      - flagged
                      - left
                      - plan
                      - right
                      type: object
                    reason:
                      description: Reason names what the run is waiting for, is retrying
                        after, or failed of.
                      type: string
                    stage:
                      description: Stage is the current stage, or the one in which
                        the run ended.
                      type: string
                    stages:
                      description: Stages are those that have begun.
                      items:
                        description: LedgerStageStatus is how a stage has gone.
                        properties:
                          finishedAt:
                            description: FinishedAt is when it succeeded.
                            format: date-time
                            type: string
                          interruptions:
                            description: Interruptions counts the tries after a pod
                              was killed.
                            format: int32
                            type: integer
                          name:
                            description: Name is the stage.
                            type: string
                          pods:
                            description: Pods is how many pods share it.
                            format: int32
                            type: integer
                          podsDone:
                            description: PodsDone is how many of them have finished.
                            format: int32
                            type: integer
                          retries:
                            description: Retries counts the tries after an error.
                            format: int32
                            type: integer
                          startedAt:
                            description: StartedAt is when it first began.
                            format: date-time
                            type: string
                        required:
                        - interruptions
                        - name
                        - pods
                        - podsDone
                        - retries
                        - startedAt
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    startedAt:
                      description: StartedAt is when the run began.
                      format: date-time
                      type: string
                    waitUntil:
                      description: WaitUntil is when a missing input becomes a failure.
                      format: date-time
                      type: string
                  required:
                  - date
                  - stage
                  - startedAt
                  - waitUntil
                  type: object
                type: array
              jobs:
                description: Jobs counts the Jobs so far, and numbers them.
                format: int64
                type: integer
              lastScheduled:
                description: LastScheduled is the last scheduled time that was started
                  or skipped, on the wall clock of spec.timeZone.
                type: string
              nextScheduled:
                description: NextScheduled is the next scheduled time. It is in the
                  past while days are being caught up.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: ObservedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              reruns:
                description: Reruns are those of the spec that have been started.
                items:
                  description: LedgerRerun asks for one run of a day.
                  properties:
                    attempt:
                      description: 'Attempt is a counter: raise it to run the day
                        again.'
                      format: int64
                      minimum: 0
                      type: integer
                    date:
                      description: Date is the day.
                      format: date
                      maxLength: 10
                      type: string
                  required:
                  - date
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 30 lower-case letters, digits and
            hyphens
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
