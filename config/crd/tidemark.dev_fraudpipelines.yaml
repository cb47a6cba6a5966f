---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fraudpipelines.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: FraudPipeline
    listKind: FraudPipelineList
    plural: fraudpipelines
    shortNames:
    - fraud
    singular: fraudpipeline
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.watermarkLag
      name: Watermark Lag
      type: string
    - jsonPath: .status.stateSize
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.counters.records
      name: Records
      priority: 1
      type: integer
    - jsonPath: .status.counters.invalid
      name: Invalid
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: FraudPipeline approves or declines each card swipe, by whether
          the card could have travelled there.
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
              allowedLateness:
                default: 24h
                description: |-
                  AllowedLateness is how far a swipe may be behind the watermark and still get a decision. An older one goes to
                  the too-late output. Transaction IDs are remembered for as long.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole milliseconds from 0s to 8760h, with the units
                    h, m, s or ms (write 1d as 24h)
                  rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                    && duration(self) <= duration('8760h')
              archive:
                description: |-
                  Archive, if set, keeps the raw records for recounts, for longer than Kafka does. Only a RevenuePipeline
                  takes it. An edit restarts nothing.
                properties:
                  interval:
                    default: 5m
                    description: Interval is the longest time between two objects
                      of a partition that has new records.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 100ms to 1h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('1h')
                  retention:
                    default: 2160h
                    description: Retention is how long after its Kafka timestamp a
                      record is kept.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1m to 876000h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1m') && duration(self) <= duration('876000h')
                type: object
              checkpoints:
                description: Checkpoints says where and how often state is saved.
                  State lives below URL/NAMESPACE/KIND/NAME.
                properties:
                  interval:
                    default: 10s
                    description: Interval is the time between a task's checkpoints,
                      and so about what it replays after a failure.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 100ms to 1h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('1h')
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
                  message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                    or file:///PATH
                  rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                - fieldPath: .url
                  message: must not hold credentials; use a Secret or workload identity
                  rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
                - fieldPath: .s3
                  message: applies only to an s3:// URL
                  rule: '!has(self.s3) || !has(self.url) || self.url.startsWith(''s3://'')'
              correlationHeaders:
                default:
                - '*correlation*'
                - '*request*id*'
                - '*reply*'
                - trace*
                - '*trace*id'
                - b3
                - x-b3-*
                description: |-
                  CorrelationHeaders names the Kafka headers that a swipe passes on to its decision or side output. Case is
                  ignored, and * stands for any text. A header that would take them past 16 KiB is left out.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              deletionPolicy:
                default: Retain
                description: |-
                  DeletionPolicy says what deleting this resource does. Retain keeps the state, so that applying the resource
                  again resumes it. Delete removes the checkpoints, the savepoints and the exchange.
                enum:
                - Retain
                - Delete
                type: string
              emitInterval:
                default: 10s
                description: |-
                  EmitInterval paces EARLY results and corrections. A FraudPipeline's decisions do not wait for it: there it
                  bounds only how long a quiet reader or shard goes without passing on its watermark.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole milliseconds from 10ms to 1h, with the units
                    h, m, s or ms (write 1d as 24h)
                  rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                    && duration(self) >= duration('10ms') && duration(self) <= duration('1h')
              exchange:
                default: {}
                description: Exchange is the topic through which the pipeline's tasks
                  talk. It has shards+1 partitions.
                properties:
                  kafka:
                    description: Kafka defaults to spec.kafka.
                    properties:
                      brokers:
                        description: Brokers are the bootstrap addresses, as HOST:PORT.
                        items:
                          maxLength: 260
                          pattern: ^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$
                          type: string
                        maxItems: 32
                        minItems: 1
                        type: array
                      sasl:
                        description: SASL turns authentication on.
                        properties:
                          allowPlaintext:
                            description: AllowPlaintext permits sending credentials
                              without TLS.
                            type: boolean
                          mechanism:
                            description: Mechanism is the way to authenticate.
                            enum:
                            - PLAIN
                            - SCRAM-SHA-256
                            - SCRAM-SHA-512
                            - OAUTHBEARER
                            - AWS_MSK_IAM
                            type: string
                          password:
                            description: Password serves PLAIN and SCRAM, and is the
                              client secret for tokenURL.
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
                          scopes:
                            description: Scopes are requested from tokenURL.
                            items:
                              maxLength: 256
                              type: string
                            maxItems: 16
                            type: array
                          token:
                            description: Token is a ready OAUTHBEARER token. Set either
                              this or tokenURL.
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
                          tokenURL:
                            description: TokenURL is an OAuth 2 endpoint for the client
                              credentials grant.
                            maxLength: 1024
                            type: string
                          username:
                            description: Username serves PLAIN and SCRAM, and is the
                              client ID for tokenURL.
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
                        - mechanism
                        type: object
                        x-kubernetes-validations:
                        - message: PLAIN and SCRAM need username and password, and
                            take no token, tokenURL or scopes
                          rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'] ||
                            (has(self.username) && has(self.password) && !has(self.token)
                            && !has(self.tokenURL) && !has(self.scopes))
                        - message: OAUTHBEARER needs either token alone, or tokenURL
                            with username and password
                          rule: 'self.mechanism != ''OAUTHBEARER'' || (has(self.tokenURL)
                            ? has(self.username) && has(self.password) && !has(self.token)
                            : has(self.token) && !has(self.username) && !has(self.password)
                            && !has(self.scopes))'
                        - message: AWS_MSK_IAM uses the pod's AWS identity and takes
                            no other credentials
                          rule: self.mechanism != 'AWS_MSK_IAM' || !(has(self.username)
                            || has(self.password) || has(self.token) || has(self.tokenURL)
                            || has(self.scopes))
                        - fieldPath: .tokenURL
                          message: must be an https URL without credentials
                          rule: '!has(self.tokenURL) || self.tokenURL.matches(''^https?://[^/@]+(/.*)?$'')'
                        - fieldPath: .tokenURL
                          message: would send credentials in the clear; use https
                            or set allowPlaintext
                          rule: '!has(self.tokenURL) || !self.tokenURL.startsWith(''http:'')
                            || (has(self.allowPlaintext) && self.allowPlaintext)'
                      tls:
                        description: TLS turns TLS on. Empty, it trusts the image's
                          root certificates.
                        properties:
                          ca:
                            description: CA holds the PEM certificates to trust instead
                              of the image's roots.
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
                          certificate:
                            description: Certificate holds the PEM client certificate
                              for mutual TLS.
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
                          key:
                            description: Key holds the PEM private key of the client
                              certificate.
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
                          serverName:
                            description: 'ServerName is the name expected in the brokers''
                              certificates. Default: each broker''s host.'
                            maxLength: 253
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: needs both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                    required:
                    - brokers
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .sasl
                      message: 'would send credentials in the clear; set tls (tls:
                        {} trusts public roots) or sasl.allowPlaintext'
                      rule: '!has(self.sasl) || has(self.tls) || (has(self.sasl.allowPlaintext)
                        && self.sasl.allowPlaintext)'
                  maxMiB:
                    default: 4096
                    description: MaxMiB is the untrimmed size at which readers pause.
                    format: int64
                    maximum: 16777216
                    minimum: 1
                    type: integer
                  replicationFactor:
                    description: ReplicationFactor defaults to the number of brokers,
                      at most 3.
                    maximum: 16
                    minimum: 1
                    type: integer
                  topic:
                    description: Topic defaults to tidemark.NAMESPACE.KIND.NAME, the
                      kind in lower case.
                    maxLength: 200
                    pattern: ^[a-zA-Z0-9._-]+$
                    type: string
                type: object
              fields:
                default: {}
                description: Fields are paths into a swipe, such as terminal.location.lat.
                properties:
                  arrivalTime:
                    description: ArrivalTime defaults to the Kafka record's timestamp.
                    maxLength: 256
                    minLength: 1
                    type: string
                  cardID:
                    default: card_id
                    description: |-
                      CardID stands for the card. Outputs repeat it, so use a token, not the card's number. It is fixed for the life
                      of the state.
                    maxLength: 256
                    minLength: 1
                    type: string
                  eventID:
                    default: transaction_id
                    description: EventID is the transaction's ID, which a retry repeats.
                      It is fixed for the life of the state.
                    maxLength: 256
                    minLength: 1
                    type: string
                  eventTime:
                    default: timestamp
                    description: EventTime is when the card was swiped, as an RFC
                      3339 or epoch time.
                    maxLength: 256
                    minLength: 1
                    type: string
                  latitude:
                    default: lat
                    description: Latitude is in degrees north, from -90 to 90.
                    maxLength: 256
                    minLength: 1
                    type: string
                  longitude:
                    default: lon
                    description: Longitude is in degrees east, from -180 to 180.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              image:
                description: 'Image is the workers'' image. Default: the operator''s,
                  as of the last edit that replaced the pods.'
                maxLength: 512
                pattern: ^[^\s]+$
                type: string
              impossibleTravel:
                default: {}
                description: ImpossibleTravel says which swipes to decline. An edit
                  applies to those that have no decision yet.
                properties:
                  maxSpeedMPH:
                    default: 600
                    description: MaxSpeedMPH is the fastest that a card can travel,
                      along a great circle. A lower speed keeps places for longer.
                    format: int32
                    maximum: 100000
                    minimum: 1
                    type: integer
                  minDistanceMiles:
                    default: 50
                    description: MinDistanceMiles is the shortest hop that counts
                      as travel. A shorter one is location noise, however quick.
                    format: int32
                    maximum: 12000
                    minimum: 0
                    type: integer
                type: object
              input:
                default: {}
                description: Input says how records become events.
                properties:
                  amount:
                    description: 'Amount says how amounts are written. Default: decimals
                      in whole units. It is fixed for the life of the state.'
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
                        description: 'Scale is the number of decimals that are implied:
                          2 for cents, 6 for micros.'
                        format: int32
                        maximum: 38
                        minimum: 0
                        type: integer
                    type: object
                  csv:
                    description: CSV settles what a CSV or TSV file leaves open. Without
                      it, reading stops at the first ambiguous value.
                    properties:
                      dateOrder:
                        description: DateOrder says whether 01/02/2026 is in February
                          (DayFirst) or January (MonthFirst).
                        enum:
                        - DayFirst
                        - MonthFirst
                        type: string
                      decimalMark:
                        description: DecimalMark says whether 1,234 is a thousand
                          and more (Point) or one and a bit (Comma).
                        enum:
                        - Point
                        - Comma
                        type: string
                    type: object
                  currency:
                    description: Currency makes an event in any other currency invalid,
                      so that two currencies are never added.
                    properties:
                      code:
                        description: Code, such as USD, is what the field must hold,
                          in upper or lower case.
                        maxLength: 16
                        pattern: ^[A-Za-z0-9]{1,16}$
                        type: string
                      field:
                        default: currency
                        description: Field is the path of an event's currency.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - code
                    type: object
                  derived:
                    additionalProperties:
                      description: Expression is CEL over the variables event, key
                        and headers.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    description: |-
                      Derived names CEL expressions, such as total: event.quantity * event.price, which a path reads as
                      $derived.total. Their numbers are exact. An expression is fixed for the life of the state; new ones may be added.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: names must be at most 63 letters, digits and underscores,
                        and not start with a digit
                      rule: self.all(name, name.matches('^[A-Za-z_][A-Za-z0-9_]{0,62}$'))
                  filter:
                    description: Filter is a CEL expression, such as event.type ==
                      "purchase". A record for which it is false counts as filtered.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  id:
                    description: ID makes an ID for records that have none, in place
                      of the ID field. It is fixed for the life of the state.
                    properties:
                      hashOf:
                        description: |-
                          HashOf lists the paths whose values together identify an event. Retries are recognised, but two real events
                          that agree on all of them are counted as one.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 32
                        minItems: 1
                        type: array
                      position:
                        description: |-
                          Position identifies a record by its place in the topic or file. No two events are merged, but one that
                          a producer sends twice is counted twice.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: 'needs exactly one of hashOf and position: true'
                      rule: has(self.hashOf) != (has(self.position) && self.position)
                  registry:
                    description: |-
                      Registry turns on Avro, Protobuf and JSON Schema records in the Confluent wire format. Plain JSON is still
                      read. Whether there is one is fixed for the life of the state; its address and credentials are not.
                    properties:
                      allowPlaintext:
                        description: AllowPlaintext permits sending credentials without
                          TLS.
                        type: boolean
                      password:
                        description: Password serves basic authentication. For Confluent
                          Cloud it is the API secret.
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
                      tls:
                        description: 'TLS holds certificates for an https URL. Default:
                          the image''s root certificates.'
                        properties:
                          ca:
                            description: CA holds the PEM certificates to trust instead
                              of the image's roots.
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
                          certificate:
                            description: Certificate holds the PEM client certificate
                              for mutual TLS.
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
                          key:
                            description: Key holds the PEM private key of the client
                              certificate.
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
                          serverName:
                            description: 'ServerName is the name expected in the brokers''
                              certificates. Default: each broker''s host.'
                            maxLength: 253
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: needs both certificate and key, or neither
                          rule: has(self.certificate) == has(self.key)
                      token:
                        description: Token is a bearer token.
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
                      unknownSchema:
                        default: Wait
                        description: |-
                          UnknownSchema applies when the registry answers that it has no schema with a record's ID. Wait stops reading
                          and says so, since the URL may name the wrong registry. Invalid sends the record to the invalid output.
                        enum:
                        - Wait
                        - Invalid
                        type: string
                      url:
                        description: URL is the registry's address, such as https://registry.example.com.
                        maxLength: 1024
                        type: string
                      username:
                        description: Username serves basic authentication. For Confluent
                          Cloud it is the API key.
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
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: takes username with password, or token, or neither
                      rule: has(self.username) == has(self.password) && !(has(self.username)
                        && has(self.token))
                    - fieldPath: .url
                      message: would send credentials in the clear; use https or set
                        allowPlaintext
                      rule: '!has(self.url) || !self.url.startsWith(''http:'') ||
                        !(has(self.username) || has(self.token)) || (has(self.allowPlaintext)
                        && self.allowPlaintext)'
                    - fieldPath: .tls
                      message: applies only to an https URL
                      rule: '!has(self.url) || !self.url.startsWith(''http:'') ||
                        !has(self.tls)'
                    - fieldPath: .url
                      message: must be an http or https URL without credentials or
                        a query
                      rule: '!has(self.url) || self.url.matches(''^https?://[^/@?#]+(/[^?#]*)?$'')'
                  timeZone:
                    description: |-
                      TimeZone, such as Europe/London, applies to times that have no zone. Without it they are invalid, and so is one
                      that the zone skips or repeats. It is fixed for the life of the state.
                    maxLength: 64
                    pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                    type: string
                type: object
              kafka:
                description: Kafka is the cluster of the source, and by default of
                  the exchange and of Kafka sinks.
                properties:
                  brokers:
                    description: Brokers are the bootstrap addresses, as HOST:PORT.
                    items:
                      maxLength: 260
                      pattern: ^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                  sasl:
                    description: SASL turns authentication on.
                    properties:
                      allowPlaintext:
                        description: AllowPlaintext permits sending credentials without
                          TLS.
                        type: boolean
                      mechanism:
                        description: Mechanism is the way to authenticate.
                        enum:
                        - PLAIN
                        - SCRAM-SHA-256
                        - SCRAM-SHA-512
                        - OAUTHBEARER
                        - AWS_MSK_IAM
                        type: string
                      password:
                        description: Password serves PLAIN and SCRAM, and is the client
                          secret for tokenURL.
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
                      scopes:
                        description: Scopes are requested from tokenURL.
                        items:
                          maxLength: 256
                          type: string
                        maxItems: 16
                        type: array
                      token:
                        description: Token is a ready OAUTHBEARER token. Set either
                          this or tokenURL.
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
                      tokenURL:
                        description: TokenURL is an OAuth 2 endpoint for the client
                          credentials grant.
                        maxLength: 1024
                        type: string
                      username:
                        description: Username serves PLAIN and SCRAM, and is the client
                          ID for tokenURL.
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
                    - mechanism
                    type: object
                    x-kubernetes-validations:
                    - message: PLAIN and SCRAM need username and password, and take
                        no token, tokenURL or scopes
                      rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'] || (has(self.username)
                        && has(self.password) && !has(self.token) && !has(self.tokenURL)
                        && !has(self.scopes))
                    - message: OAUTHBEARER needs either token alone, or tokenURL with
                        username and password
                      rule: 'self.mechanism != ''OAUTHBEARER'' || (has(self.tokenURL)
                        ? has(self.username) && has(self.password) && !has(self.token)
                        : has(self.token) && !has(self.username) && !has(self.password)
                        && !has(self.scopes))'
                    - message: AWS_MSK_IAM uses the pod's AWS identity and takes no
                        other credentials
                      rule: self.mechanism != 'AWS_MSK_IAM' || !(has(self.username)
                        || has(self.password) || has(self.token) || has(self.tokenURL)
                        || has(self.scopes))
                    - fieldPath: .tokenURL
                      message: must be an https URL without credentials
                      rule: '!has(self.tokenURL) || self.tokenURL.matches(''^https?://[^/@]+(/.*)?$'')'
                    - fieldPath: .tokenURL
                      message: would send credentials in the clear; use https or set
                        allowPlaintext
                      rule: '!has(self.tokenURL) || !self.tokenURL.startsWith(''http:'')
                        || (has(self.allowPlaintext) && self.allowPlaintext)'
                  tls:
                    description: TLS turns TLS on. Empty, it trusts the image's root
                      certificates.
                    properties:
                      ca:
                        description: CA holds the PEM certificates to trust instead
                          of the image's roots.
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
                      certificate:
                        description: Certificate holds the PEM client certificate
                          for mutual TLS.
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
                      key:
                        description: Key holds the PEM private key of the client certificate.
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
                      serverName:
                        description: 'ServerName is the name expected in the brokers''
                          certificates. Default: each broker''s host.'
                        maxLength: 253
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: needs both certificate and key, or neither
                      rule: has(self.certificate) == has(self.key)
                required:
                - brokers
                type: object
                x-kubernetes-validations:
                - fieldPath: .sasl
                  message: 'would send credentials in the clear; set tls (tls: {}
                    trusts public roots) or sasl.allowPlaintext'
                  rule: '!has(self.sasl) || has(self.tls) || (has(self.sasl.allowPlaintext)
                    && self.sasl.allowPlaintext)'
              keepRawInvalid:
                description: KeepRawInvalid puts the raw record in the invalid output.
                  It may hold personal data.
                type: boolean
              maxUnavailable:
                default: 1
                description: MaxUnavailable is how many workers a node drain may evict
                  at a time.
                format: int32
                maximum: 256
                minimum: 0
                type: integer
              metrics:
                description: Metrics adds to what workers show to Prometheus.
                properties:
                  arrivalDelayBy:
                    description: |-
                      ArrivalDelayBy is the path of a field, such as context.app.version, by whose values the arrival delay is also
                      given. Each worker keeps 32 values apart. They become labels, so choose no personal data.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              podTemplate:
                description: PodTemplate is a partial pod template, merged over the
                  operator's as kubectl patch would. The container is named worker.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 1
                description: Replicas is the number of worker pods, at most shards.
                  A change moves tasks and restarts no surviving pod.
                format: int32
                maximum: 256
                minimum: 1
                type: integer
              resources:
                description: |-
                  Resources are those of each worker, which derives its memory budget from the memory limit.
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
              restore:
                description: Restore replaces the state with a savepoint, once. It
                  may stay in the manifest afterwards.
                properties:
                  attempt:
                    description: 'Attempt is a counter: raise it to restore from the
                      same place again.'
                    format: int64
                    minimum: 0
                    type: integer
                  savepoint:
                    description: Savepoint names a Savepoint in the pipeline's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  url:
                    description: |-
                      URL is a Savepoint's status.url, or a pipeline's status.stateURL for its newest savepoint.
                      Workers read it with their own credentials.
                    maxLength: 2048
                    type: string
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of savepoint and url
                  rule: has(self.savepoint) != has(self.url)
                - fieldPath: .url
                  message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                    or file:///PATH
                  rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                - fieldPath: .url
                  message: must not hold credentials; use a Secret or workload identity
                  rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
              savepoints:
                default: {}
                description: Savepoints says when the operator takes savepoints and
                  how long it keeps them.
                properties:
                  keep:
                    default: 5
                    description: Keep is how many are kept.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxAge:
                    default: 168h
                    description: MaxAge is how long they are kept. The newest is kept
                      whatever its age.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 87600h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  schedule:
                    default: 0 */6 * * *
                    description: Schedule is a five-field cron expression in UTC,
                      @hourly, @daily, @weekly, @monthly, or never.
                    maxLength: 128
                    pattern: ^(never|@(hourly|daily|weekly|monthly)|[-0-9*/,]+( +[-0-9A-Za-z*/,?]+){4})$
                    type: string
                type: object
              serviceAccountName:
                description: 'ServiceAccountName names an existing account, such as
                  one with a workload identity. Default: one of the pipeline''s own.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              shards:
                default: 24
                description: Shards is the number of parts into which state is split.
                  It is fixed for the life of the state.
                format: int32
                maximum: 256
                minimum: 1
                type: integer
              sinks:
                description: Sinks each receive all results and side outputs.
                items:
                  description: Sink is one destination for results and side outputs.
                    Set exactly one field.
                  properties:
                    files:
                      description: Files writes results and side outputs as JSON lines.
                      properties:
                        s3:
                          description: S3 holds static keys. Without it the pod's
                            workload identity or environment is used.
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
                        message: must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH
                          or file:///PATH
                        rule: '!has(self.url) || self.url.matches(''^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$'')'
                      - fieldPath: .url
                        message: must not hold credentials; use a Secret or workload
                          identity
                        rule: '!has(self.url) || !self.url.matches(''(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)='')'
                      - fieldPath: .s3
                        message: applies only to an s3:// URL
                        rule: '!has(self.s3) || !has(self.url) || self.url.startsWith(''s3://'')'
                    kafka:
                      description: Kafka writes results to a topic, and each side
                        output to TOPIC.OUTPUT, such as hourly-revenue.too-late.
                      properties:
                        cluster:
                          description: Cluster defaults to spec.kafka.
                          properties:
                            brokers:
                              description: Brokers are the bootstrap addresses, as
                                HOST:PORT.
                              items:
                                maxLength: 260
                                pattern: ^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$
                                type: string
                              maxItems: 32
                              minItems: 1
                              type: array
                            sasl:
                              description: SASL turns authentication on.
                              properties:
                                allowPlaintext:
                                  description: AllowPlaintext permits sending credentials
                                    without TLS.
                                  type: boolean
                                mechanism:
                                  description: Mechanism is the way to authenticate.
                                  enum:
                                  - PLAIN
                                  - SCRAM-SHA-256
                                  - SCRAM-SHA-512
                                  - OAUTHBEARER
                                  - AWS_MSK_IAM
                                  type: string
                                password:
                                  description: Password serves PLAIN and SCRAM, and
                                    is the client secret for tokenURL.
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
                                scopes:
                                  description: Scopes are requested from tokenURL.
                                  items:
                                    maxLength: 256
                                    type: string
                                  maxItems: 16
                                  type: array
                                token:
                                  description: Token is a ready OAUTHBEARER token.
                                    Set either this or tokenURL.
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
                                tokenURL:
                                  description: TokenURL is an OAuth 2 endpoint for
                                    the client credentials grant.
                                  maxLength: 1024
                                  type: string
                                username:
                                  description: Username serves PLAIN and SCRAM, and
                                    is the client ID for tokenURL.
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
                              - mechanism
                              type: object
                              x-kubernetes-validations:
                              - message: PLAIN and SCRAM need username and password,
                                  and take no token, tokenURL or scopes
                                rule: self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM']
                                  || (has(self.username) && has(self.password) &&
                                  !has(self.token) && !has(self.tokenURL) && !has(self.scopes))
                              - message: OAUTHBEARER needs either token alone, or
                                  tokenURL with username and password
                                rule: 'self.mechanism != ''OAUTHBEARER'' || (has(self.tokenURL)
                                  ? has(self.username) && has(self.password) && !has(self.token)
                                  : has(self.token) && !has(self.username) && !has(self.password)
                                  && !has(self.scopes))'
                              - message: AWS_MSK_IAM uses the pod's AWS identity and
                                  takes no other credentials
                                rule: self.mechanism != 'AWS_MSK_IAM' || !(has(self.username)
                                  || has(self.password) || has(self.token) || has(self.tokenURL)
                                  || has(self.scopes))
                              - fieldPath: .tokenURL
                                message: must be an https URL without credentials
                                rule: '!has(self.tokenURL) || self.tokenURL.matches(''^https?://[^/@]+(/.*)?$'')'
                              - fieldPath: .tokenURL
                                message: would send credentials in the clear; use
                                  https or set allowPlaintext
                                rule: '!has(self.tokenURL) || !self.tokenURL.startsWith(''http:'')
                                  || (has(self.allowPlaintext) && self.allowPlaintext)'
                            tls:
                              description: TLS turns TLS on. Empty, it trusts the
                                image's root certificates.
                              properties:
                                ca:
                                  description: CA holds the PEM certificates to trust
                                    instead of the image's roots.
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
                                certificate:
                                  description: Certificate holds the PEM client certificate
                                    for mutual TLS.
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
                                key:
                                  description: Key holds the PEM private key of the
                                    client certificate.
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
                                serverName:
                                  description: 'ServerName is the name expected in
                                    the brokers'' certificates. Default: each broker''s
                                    host.'
                                  maxLength: 253
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: needs both certificate and key, or neither
                                rule: has(self.certificate) == has(self.key)
                          required:
                          - brokers
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .sasl
                            message: 'would send credentials in the clear; set tls
                              (tls: {} trusts public roots) or sasl.allowPlaintext'
                            rule: '!has(self.sasl) || has(self.tls) || (has(self.sasl.allowPlaintext)
                              && self.sasl.allowPlaintext)'
                        topic:
                          description: Topic receives the results.
                          maxLength: 200
                          pattern: ^[a-zA-Z0-9._-]+$
                          type: string
                      required:
                      - topic
                      type: object
                    postgres:
                      description: Postgres writes results to a table, and each side
                        output to TABLE_OUTPUT, such as revenue_too_late.
                      properties:
                        connection:
                          description: Connection holds a libpq connection string
                            or URL.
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
                        mode:
                          default: Upsert
                          description: |-
                            Mode Upsert keeps one row for each window. Changelog only inserts, and adds the view TABLE_latest.
                            A FraudPipeline has one row for each decision, and refuses Changelog.
                          enum:
                          - Upsert
                          - Changelog
                          type: string
                        schema:
                          description: Schema defaults to the first of the connection's
                            search path.
                          maxLength: 63
                          minLength: 1
                          type: string
                        servingTable:
                          description: ServingTable, in Changelog mode, names a table
                            that is kept at the latest revision of each window.
                          maxLength: 63
                          minLength: 1
                          type: string
                        table:
                          default: revenue
                          description: Table receives the results. It is created if
                            it is missing. Only a RevenuePipeline may keep the default.
                          maxLength: 48
                          minLength: 1
                          type: string
                      required:
                      - connection
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .servingTable
                        message: needs mode Changelog, and a name other than table
                        rule: '!has(self.servingTable) || (self.mode == ''Changelog''
                          && self.servingTable != self.table)'
                    redis:
                      description: Redis keeps the newest list in a sorted set. Only
                        a TrendingPipeline takes it.
                      properties:
                        connection:
                          description: Connection holds a URL such as redis://USER:PASSWORD@HOST:6379/0,
                            or rediss://... for TLS.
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
                        key:
                          description: Key names the sorted set. The sink's other
                            keys start with it and a colon.
                          maxLength: 200
                          minLength: 1
                          type: string
                        maxSideRows:
                          default: 10000
                          description: MaxSideRows is how many of a side output's
                            newest rows its stream keeps.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        tls:
                          description: TLS turns TLS on whatever the URL says, with
                            certificates of its own.
                          properties:
                            ca:
                              description: CA holds the PEM certificates to trust
                                instead of the image's roots.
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
                            certificate:
                              description: Certificate holds the PEM client certificate
                                for mutual TLS.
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
                            key:
                              description: Key holds the PEM private key of the client
                                certificate.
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
                            serverName:
                              description: 'ServerName is the name expected in the
                                brokers'' certificates. Default: each broker''s host.'
                              maxLength: 253
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: needs both certificate and key, or neither
                            rule: has(self.certificate) == has(self.key)
                      required:
                      - connection
                      - key
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: needs exactly one of kafka, postgres, files and redis;
                      list each sink as an item of its own
                    rule: '[has(self.kafka), has(self.postgres), has(self.files),
                      has(self.redis)].exists_one(set, set)'
                maxItems: 8
                minItems: 1
                type: array
              source:
                description: Source names the topics to read.
                properties:
                  acknowledgeLoss:
                    description: AcknowledgeLoss lists the tokens, given in the message
                      of a SourceDataLoss condition, of the gaps to read past.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 1024
                    type: array
                  startAt:
                    description: 'StartAt applies to new state and to topics added
                      later. Default: the earliest record.'
                    properties:
                      offsets:
                        description: Offsets are the first to read. A partition that
                          is not listed starts at its earliest record.
                        items:
                          description: PartitionOffset is a position in a source partition.
                          properties:
                            offset:
                              description: Offset is the first offset to read.
                              format: int64
                              minimum: 0
                              type: integer
                            partition:
                              description: Partition is the partition's number.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            topic:
                              description: Topic is one of the source's topics.
                              maxLength: 249
                              type: string
                          required:
                          - offset
                          - partition
                          - topic
                          type: object
                        maxItems: 4096
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - topic
                        - partition
                        x-kubernetes-list-type: map
                      time:
                        description: Time starts each partition at its first record
                          with this Kafka timestamp or a later one.
                        format: date-time
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: needs exactly one of time and offsets
                      rule: has(self.time) != has(self.offsets)
                  topics:
                    description: Topics are read in full, with partitions that are
                      added later.
                    items:
                      maxLength: 249
                      pattern: ^[a-zA-Z0-9._-]+$
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - topics
                type: object
                x-kubernetes-validations:
                - fieldPath: .startAt.offsets
                  message: may name only topics that spec.source.topics lists
                  rule: '!has(self.startAt) || !has(self.startAt.offsets) || self.startAt.offsets.all(o,
                    o.topic in self.topics)'
              state:
                default: {}
                description: State controls what the pipeline starts from.
                properties:
                  reset:
                    default: 0
                    description: 'Reset is a counter: raising it asks for new, empty
                      state. It never falls.'
                    format: int64
                    maximum: 1000000
                    minimum: 0
                    type: integer
                type: object
              storage:
                default: {}
                description: 'Storage is each worker''s copy of its tasks'' state.
                  It lives as long as the pod: checkpoints are the record.'
                properties:
                  emptyDir:
                    description: EmptyDir uses the node's disk instead of a volume
                      claim.
                    type: boolean
                  size:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                    anyOf:
                    - type: integer
                    - type: string
                    default: 10Gi
                    description: Size is that of each volume. Leave room for the tasks
                      of a lost worker.
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: StorageClassName defaults to the cluster's default
                      class.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: takes either emptyDir or storageClassName
                  rule: '!(has(self.emptyDir) && self.emptyDir && has(self.storageClassName))'
              suspend:
                description: Suspend stops every worker and keeps the state.
                type: boolean
              thresholds:
                default: {}
                description: Thresholds say when a condition turns False. They do
                  not affect Ready.
                properties:
                  invalidPercent:
                    default: 5
                    description: InvalidPercent is the share of recent records that
                      may be invalid.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  stateSize:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'StateSize is how large the state of all tasks may
                      be. Default: 80% of storage.size times replicas.'
                    x-kubernetes-int-or-string: true
                  watermarkLag:
                    default: 15m
                    description: WatermarkLag is how far the watermark may be behind
                      the clock, out-of-orderness included.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 876000h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('876000h')
                type: object
              upgrade:
                default: {}
                description: Upgrade says how an edit of the pods, connections or
                  rules is rolled out.
                properties:
                  healthyFor:
                    default: 30s
                    description: HealthyFor is how long a release must stay healthy
                      to be accepted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 24h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  rollback:
                    default: true
                    description: Rollback returns a failed release to the last healthy
                      one, with its state.
                    type: boolean
                  savepointTimeout:
                    default: 5m
                    description: SavepointTimeout is how long an upgrade waits for
                      its savepoint before it goes on without one.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 24h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  surge:
                    default: true
                    description: Surge adds one pod while pods are replaced, so that
                      a release is tried before any worker stops.
                    type: boolean
                  timeout:
                    default: 10m
                    description: Timeout is how long each step may take, such as replacing
                      one pod or becoming healthy, before the release has failed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 24h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                type: object
              watermark:
                default: {}
                description: Watermark says how event time advances.
                properties:
                  idleTimeout:
                    default: 1m
                    description: IdleTimeout is how long a partition may be quiet,
                      at the end of its log, before it stops holding the watermark.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 100ms to 8760h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('8760h')
                  maxAge:
                    default: 2160h
                    description: MaxAge is how far an event may be behind its arrival.
                      Beyond it the event is invalid.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1s to 876000h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('876000h')
                  maxFutureSkew:
                    default: 1h
                    description: MaxFutureSkew is how far an event may be ahead of
                      its arrival. Beyond it the event is invalid.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 1ms to 8760h, with
                        the units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) >= duration('1ms') && duration(self) <=
                        duration('8760h')
                  outOfOrderness:
                    default: 1m
                    description: |-
                      OutOfOrderness is how far a partition's watermark stays behind its newest event. It delays by as much a
                      window's ON_TIME and FINAL, and the time at which an event turns too late. It delays no decision on a swipe.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole milliseconds from 0s to 8760h, with the
                        units h, m, s or ms (write 1d as 24h)
                      rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                        && duration(self) <= duration('8760h')
                type: object
            required:
            - checkpoints
            - kafka
            - sinks
            - source
            type: object
            x-kubernetes-validations:
            - fieldPath: .watermark.maxAge
              message: must exceed allowedLateness, so that a late swipe is too late
                rather than invalid
              rule: '![self.watermark.maxAge, self.allowedLateness].all(d, d.matches(''^(0|([0-9.]+(h|ms?|s))+)$''))
                || duration(self.watermark.maxAge) > duration(self.allowedLateness)'
            - fieldPath: .archive
              message: is only for a RevenuePipeline, since only recounts read it
              rule: '!has(self.archive)'
            - fieldPath: .input
              message: takes no amount or currency, since only places and times are
                judged
              rule: '!has(self.input.amount) && !has(self.input.currency)'
            - fieldPath: .sinks
              message: redis is only for a TrendingPipeline
              rule: '!has(self.sinks) || self.sinks.all(s, !has(s.redis))'
            - fieldPath: .sinks
              message: postgres.table must name a table other than revenue, which
                is its default
              rule: '!has(self.sinks) || self.sinks.all(s, !has(s.postgres) || s.postgres.table
                != ''revenue'')'
            - fieldPath: .sinks
              message: postgres.mode must be left out, since a decision is never revised
              rule: '!has(self.sinks) || self.sinks.all(s, !has(s.postgres) || s.postgres.mode
                == ''Upsert'')'
            - fieldPath: .fields.eventID
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || self.fields.eventID
                == oldSelf.fields.eventID
            - fieldPath: .fields.cardID
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || self.fields.cardID ==
                oldSelf.fields.cardID
            - fieldPath: .replicas
              message: must not exceed spec.shards
              rule: self.replicas <= self.shards
            - fieldPath: .sinks
              message: must not write to a source topic
              rule: '!has(self.sinks) || !has(self.source) || self.sinks.all(s, !has(s.kafka)
                || has(s.kafka.cluster) || !(s.kafka.topic in self.source.topics))'
            - fieldPath: .exchange.topic
              message: must not be a source topic
              rule: '!has(self.exchange.topic) || has(self.exchange.kafka) || !has(self.source)
                || !(self.exchange.topic in self.source.topics)'
            - fieldPath: .state.reset
              message: must never fall; to return to earlier state, raise it and set
                spec.restore
              rule: self.state.reset >= oldSelf.state.reset
            - fieldPath: .shards
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || self.shards == oldSelf.shards
            - fieldPath: .checkpoints.url
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || self.checkpoints.url
                == oldSelf.checkpoints.url
            - fieldPath: .exchange.topic
              message: is part of the state; set a new spec.restore, or raise spec.state.reset,
                in the same edit
              rule: 'self.state.reset > oldSelf.state.reset || (has(self.restore)
                && (!has(oldSelf.restore) || self.restore != oldSelf.restore)) ||
                (has(self.exchange.topic) ? self.exchange.topic : "") == (has(oldSelf.exchange.topic)
                ? oldSelf.exchange.topic : "")'
            - fieldPath: .input.id
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: 'self.state.reset > oldSelf.state.reset || (has(self.input.id)
                ? has(oldSelf.input.id) && self.input.id == oldSelf.input.id : !has(oldSelf.input.id))'
            - fieldPath: .input.timeZone
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: 'self.state.reset > oldSelf.state.reset || (has(self.input.timeZone)
                ? has(oldSelf.input.timeZone) && self.input.timeZone == oldSelf.input.timeZone
                : !has(oldSelf.input.timeZone))'
            - fieldPath: .input.amount
              message: cannot change for existing state; raise spec.state.reset in
                the same edit to start with new state
              rule: 'self.state.reset > oldSelf.state.reset || (has(self.input.amount)
                ? has(oldSelf.input.amount) && self.input.amount == oldSelf.input.amount
                : !has(oldSelf.input.amount))'
            - fieldPath: .input.registry
              message: cannot be added or removed for existing state; raise spec.state.reset
                in the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || has(self.input.registry)
                == has(oldSelf.input.registry)
            - fieldPath: .input.derived
              message: can only gain entries for existing state; raise spec.state.reset
                in the same edit to start with new state
              rule: self.state.reset > oldSelf.state.reset || !has(oldSelf.input.derived)
                || oldSelf.input.derived.all(name, has(self.input.derived) && name
                in self.input.derived && self.input.derived[name] == oldSelf.input.derived[name])
          status:
            default: {}
            description: Status is what the operator last saw.
            properties:
              checkpointed:
                description: Checkpointed is the time of the oldest task's latest
                  checkpoint.
                format: date-time
                type: string
              conditions:
                description: Conditions are Ready, Reconciling and Stalled as kstatus
                  reads them, and one for each aspect of health.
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
              counters:
                description: Counters say what became of the records read.
                properties:
                  conflicts:
                    description: Conflicts repeat a counted event's ID with other
                      content.
                    format: int64
                    type: integer
                  counted:
                    description: Counted records are in the results.
                    format: int64
                    type: integer
                  duplicates:
                    description: Duplicates repeat a counted event.
                    format: int64
                    type: integer
                  filtered:
                    description: Filtered records are tombstones, those that input.filter
                      drops, those before emitFrom, and posts without keys.
                    format: int64
                    type: integer
                  invalid:
                    description: Invalid records are malformed, or too far from their
                      arrival time.
                    format: int64
                    type: integer
                  records:
                    description: Records is the sum of the rest.
                    format: int64
                    type: integer
                  tooLate:
                    description: TooLate records came after their window was FINAL
                      or, for swipes, after allowedLateness.
                    format: int64
                    type: integer
                required:
                - conflicts
                - counted
                - duplicates
                - filtered
                - invalid
                - records
                - tooLate
                type: object
              image:
                description: Image is that of the release that runs or is being rolled
                  out.
                type: string
              judged:
                description: Judged holds the counters as of the last verdict of RecordsValid.
                  The next covers the records since.
                properties:
                  conflicts:
                    description: Conflicts repeat a counted event's ID with other
                      content.
                    format: int64
                    type: integer
                  counted:
                    description: Counted records are in the results.
                    format: int64
                    type: integer
                  duplicates:
                    description: Duplicates repeat a counted event.
                    format: int64
                    type: integer
                  filtered:
                    description: Filtered records are tombstones, those that input.filter
                      drops, those before emitFrom, and posts without keys.
                    format: int64
                    type: integer
                  invalid:
                    description: Invalid records are malformed, or too far from their
                      arrival time.
                    format: int64
                    type: integer
                  records:
                    description: Records is the sum of the rest.
                    format: int64
                    type: integer
                  tooLate:
                    description: TooLate records came after their window was FINAL
                      or, for swipes, after allowedLateness.
                    format: int64
                    type: integer
                required:
                - conflicts
                - counted
                - duplicates
                - filtered
                - invalid
                - records
                - tooLate
                type: object
              lastSavepoint:
                description: LastSavepoint names the newest complete Savepoint.
                type: string
              observedAt:
                description: ObservedAt is when the figures were read.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: ObservedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              rejectedRevisions:
                description: RejectedRevisions counts what the sinks refused as out
                  of date since the merger last started.
                format: int64
                type: integer
              replicas:
                description: Replicas counts the worker pods.
                format: int32
                type: integer
              selector:
                description: Selector finds the worker pods, for autoscalers.
                type: string
              sourceLag:
                description: SourceLag counts the source offsets that are not yet
                  read.
                format: int64
                type: integer
              stateEntries:
                description: StateEntries counts the entries in it.
                format: int64
                type: integer
              stateGeneration:
                description: StateGeneration rises with every restore, reset and change
                  of rules. It is the upper half of a revision.
                format: int64
                type: integer
              stateSize:
                anyOf:
                - type: integer
                - type: string
                description: StateSize is the size of all tasks' state.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              stateURL:
                description: StateURL is where the state lives. As spec.restore.url
                  it means the newest savepoint.
                type: string
              watermark:
                description: Watermark is the event time up to which results are on
                  time.
                format: date-time
                type: string
              watermarkLag:
                description: WatermarkLag is how far the watermark is behind the clock.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 40 lower-case letters, digits and
            hyphens
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
