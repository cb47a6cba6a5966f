---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: savepoints.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: Savepoint
    listKind: SavepointList
    plural: savepoints
    singular: savepoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pipeline.name
      name: Pipeline
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.url
      name: URL
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Savepoint is a self-contained copy of a pipeline's state. Creating the resource takes it, once.
          Deleting the resource leaves the files in the store; spec.ttl removes both.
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
            description: Spec names the pipeline.
            properties:
              pipeline:
                description: Pipeline is the pipeline to save, in the same namespace.
                properties:
                  kind:
                    default: RevenuePipeline
                    description: Kind is the pipeline's kind.
                    enum:
                    - RevenuePipeline
                    - TrendingPipeline
                    - FraudPipeline
                    type: string
                  name:
                    description: Name is the pipeline's name.
                    maxLength: 40
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: cannot change; create another Savepoint
                  rule: self == oldSelf
              ttl:
                description: |-
                  TTL is how long after its completion the savepoint's files and this resource are deleted. Default: never.
                  Set it to 0s to delete them now.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole milliseconds from 0s to 87600h, with the
                    units h, m, s or ms (write 1d as 24h)
                  rule: self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$')
                    && duration(self) <= duration('87600h')
            required:
            - pipeline
            type: object
          status:
            default: {}
            description: Status says where the savepoint is.
            properties:
              completedAt:
                description: CompletedAt is when the operator saw it complete.
                format: date-time
                type: string
              conditions:
                description: Conditions are Ready, Reconciling and Stalled as kstatus
                  reads them.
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
              observedGeneration:
                default: -1
                description: ObservedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              size:
                anyOf:
                - type: integer
                - type: string
                description: Size is that of its files.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              url:
                description: URL is where the savepoint is. It serves as spec.restore.url
                  in any namespace or cluster.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 128 characters
          rule: size(self.metadata.name) <= 128
    served: true
    storage: true
    subresources:
      status: {}
