---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: revenuerecounts.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: RevenueRecount
    listKind: RevenueRecountList
    plural: revenuerecounts
    shortNames:
    - recount
    singular: revenuerecount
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
    - jsonPath: .status.summary.difference.amount
      name: Difference
      type: string
    - jsonPath: .status.summary.corrected
      name: Corrected
      type: integer
    - jsonPath: .status.summary.waiting
      name: Waiting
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
          RevenueRecount computes a pipeline's FINAL windows again from the raw records, and corrects those that differ.
          It runs once for each edit of its spec. Deleting it undoes nothing.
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
            description: Spec says what to recount, and what is approved.
            properties:
              approve:
                description: Approve is the status.summary.digest of the corrections
                  to publish. If the difference has changed since, they wait on.
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              exclude:
                description: Exclude lists the IDs of events that must not count.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: set
              from:
                description: From is the event time at or after which the first window
                  starts.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              pipeline:
                description: Pipeline is the RevenuePipeline to recount, in the same
                  namespace.
                properties:
                  name:
                    description: Name is the pipeline's name.
                    maxLength: 40
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: cannot change; create another RevenueRecount
                  rule: self == oldSelf
              replace:
                description: Replace gives events another amount. It also undoes an
                  earlier exclusion.
                items:
                  description: Replacement is the right amount of an event.
                  properties:
                    amount:
                      description: Amount is a decimal in the unit of the results,
                        such as "19.99".
                      pattern: ^-?[0-9]{1,15}([.][0-9]{1,9})?$
                      type: string
                    eventID:
                      description: EventID is the event's ID.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - amount
                  - eventID
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-map-keys:
                - eventID
                x-kubernetes-list-type: map
              to:
                description: To is the event time before which the last window starts.
                  Windows that are not yet FINAL are left out.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
            required:
            - from
            - pipeline
            - to
            type: object
            x-kubernetes-validations:
            - fieldPath: .to
              message: must be later than spec.from
              rule: self.from < self.to
          status:
            default: {}
            description: Status is the outcome of the last run.
            properties:
              completedAt:
                description: CompletedAt is when the run for the present spec gave
                  its summary, or refused.
                format: date-time
                type: string
              conditions:
                description: Conditions are Ready, Reconciling and Stalled as kstatus
                  reads them, and AwaitingApproval.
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
              summary:
                description: Summary is what the last run that succeeded found.
                properties:
                  absoluteDifference:
                    description: AbsoluteDifference adds up the rows' differences
                      without their signs.
                    type: string
                  causes:
                    description: Causes add up to the difference.
                    items:
                      description: CausedChange is a part of a difference.
                      properties:
                        amount:
                          description: Amount is the change in revenue.
                          type: string
                        cause:
                          description: Cause is too_late, repeats, disputed, amended,
                            unseen or unexplained.
                          type: string
                        events:
                          description: Events is the change in event_count.
                          format: int64
                          type: integer
                      required:
                      - amount
                      - cause
                      - events
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - cause
                    x-kubernetes-list-type: map
                  corrected:
                    description: Corrected is how many of them differ from the stream's
                      figure and now hold the recount's.
                    format: int64
                    type: integer
                  difference:
                    description: Difference is the recount's total less the stream's.
                    properties:
                      amount:
                        description: Amount is the change in revenue.
                        type: string
                      events:
                        description: Events is the change in event_count.
                        format: int64
                        type: integer
                    required:
                    - amount
                    - events
                    type: object
                  digest:
                    description: Digest identifies exactly the corrections that wait.
                    type: string
                  disputedIDs:
                    description: DisputedIDs is how many IDs had more than one payload.
                    format: int64
                    type: integer
                  eventsReport:
                    description: EventsReport is where the CSV file of the events
                      behind them is.
                    type: string
                  from:
                    description: From is the start of the first window that was recounted.
                    format: date-time
                    type: string
                  records:
                    description: Records is how many raw records were read.
                    format: int64
                    type: integer
                  report:
                    description: Report is where the CSV file of the differences is.
                    type: string
                  revenue:
                    description: Revenue is the recount's total.
                    type: string
                  rows:
                    description: Rows is how many rows of the results were compared.
                    format: int64
                    type: integer
                  to:
                    description: To is the end of the last. Windows that were not
                      yet FINAL are left out.
                    format: date-time
                    type: string
                  waiting:
                    description: Waiting is how many wait for approval.
                    format: int64
                    type: integer
                required:
                - absoluteDifference
                - corrected
                - difference
                - disputedIDs
                - eventsReport
                - records
                - report
                - revenue
                - rows
                - waiting
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 51 lower-case letters, digits and
            hyphens
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,49}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
