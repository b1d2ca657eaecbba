# Generated from rljob/spec by hack/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rlservers.rljob.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rljob.dev
  scope: Namespaced
  names:
    kind: RLServer
    plural: rlservers
    singular: rlserver
    categories:
    - rl
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=='Ready')].status
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Desired
      type: integer
      jsonPath: .spec.replicas
    - name: Available
      type: integer
      jsonPath: .status.readyReplicas
    - name: Up-To-Date
      type: integer
      jsonPath: .status.updatedReplicas
    - name: Policy
      type: string
      jsonPath: .spec.policy
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: URL
      type: string
      jsonPath: .status.url
      priority: 1
    schema:
      openAPIV3Schema:
        description: A server for one policy.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                maxLength: 40
                pattern: ^([a-z]([-a-z0-9]*[a-z0-9])?)$
                type: string
          spec:
            description: Which policy to serve, and how. Every field may change at any time.
            required:
            - policy
            type: object
            x-kubernetes-validations:
            - message: in policy, write another job as rljob://NAME or rljob://NAME/PATH, with its name
                in lower case and no part of PATH that starts with a dot
              rule: '!has(self.policy) || !self.policy.matches(''(?i)^rljob:'') || self.policy.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?$'')'
            - message: policy must be rljob://NAME, a URI or an absolute path, or claimName must be set
              rule: ((self.policy.matches('^[a-z][-a-z0-9+.:]*://') || self.policy.matches('^/')) || (has(self.claimName)))
            - message: with claimName, policy must be a path on the claim, with no .. in it
              rule: (!(has(self.claimName)) || !(self.policy.matches('^[a-z][-a-z0-9+.:]*://') || self.policy.matches('^/|(^|/)[.][.](/|$)')))
            - message: 'policy must hold no password: put it in the Secret that secretName names'
              rule: '!self.policy.matches(''://[^/]*:[^/]*@'')'
            - message: log must be a bucket's URI or an absolute path, and hold no password
              rule: (!(has(self.log)) || (self.log.matches('^(/|[a-z][-a-z0-9+.:]*://)') && !self.log.matches('^rljob:|://[^/]*:[^/]*@')))
            properties:
              policy:
                description: "`rljob://NAME` for the policy of an RLJob or of an RLSearch's winner, once\
                  \ it has succeeded.\n\nIt may also be a run's or a policy's folder: an fsspec URI, a\
                  \ path on `claimName`, or an\nabsolute path in the pod."
                maxLength: 1024
                pattern: ^([!-~]([ -~]*[!-~])?)$
                type: string
              claimName:
                description: The PersistentVolumeClaim whose root a relative `policy` starts from.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              secretName:
                description: "A Secret whose keys become the server's environment, such as `AWS_ACCESS_KEY_ID`.\n\
                  \nWith `rljob://NAME`, the server also has that job's `storage.secretName`."
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              replicas:
                default: 1
                description: How many pods answer. `kubectl scale` sets this.
                maximum: 1000
                minimum: 0
                type: integer
              modelName:
                default: policy
                description: The model's name in requests.
                maxLength: 253
                pattern: ^([A-Za-z0-9][-A-Za-z0-9_.]{0,252})$
                type: string
              policyName:
                description: Which policy, if the run has several.
                maxLength: 63
                pattern: ^([A-Za-z0-9][A-Za-z0-9_-]*)$
                type: string
              wrapped:
                default: false
                description: Callers will normalise observations as the training's wrappers did.
                type: boolean
              trust:
                description: "Entries as for `rljob trust`, which the status shows when a policy names\
                  \ code.\n\nThe pods then get the code and packages that the run has kept. `rljob://NAME`\
                  \ needs none."
                items:
                  maxLength: 256
                  pattern: ^([-A-Za-z0-9_./]*[:@][-A-Za-z0-9_./:@]+)$
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              auth:
                default:
                  enabled: true
                description: The bearer token that requests must carry.
                type: object
                x-kubernetes-validations:
                - message: secretName needs enabled to be true
                  rule: (((has(self.enabled)) && (self.enabled == true)) || !(has(self.secretName)))
                properties:
                  enabled:
                    default: true
                    description: With `false`, the server answers whoever can reach it.
                    type: boolean
                  secretName:
                    description: "A Secret of your own, whose key `token` has one token on each line.\n\
                      \nWithout it, the operator makes the Secret `NAME-server` with a random token."
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
              allowNamespaces:
                description: Namespaces whose pods may connect, besides the server's own. `*` admits every
                  address.
                items:
                  maxLength: 63
                  pattern: ^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
                maxItems: 64
                type: array
              sessionAffinity:
                description: "`ClientIP` sends all of a client's connections to one pod, which has its\
                  \ episodes' state.\n\nIt is the default if the job's manifest gives the policy an LSTM\
                  \ or a connector with a state."
                enum:
                - ClientIP
                - None
                type: string
              reloadSeconds:
                description: "How often each pod looks for a newer policy in the folder. 0 is never.\n\
                  \nUnless set, it is 5, but 0 with `rljob://NAME`, which is updated when the job succeeds\
                  \ again.\nWith any other number, the pods follow a job that goes on, before its policy\
                  \ is tested."
                maximum: 1000000
                minimum: 0
                type: integer
              drainSeconds:
                default: 25
                description: The longest that a pod which is told to stop goes on answering while its
                  clients move.
                maximum: 3600
                minimum: 5
                type: integer
              maxSequences:
                description: The most episodes that hold a state in one pod. The default is 10,000, within
                  300 MiB.
                maximum: 100000000
                minimum: 1
                type: integer
              sequenceSeconds:
                default: 600
                description: An idle episode is forgotten after this long.
                maximum: 1000000
                minimum: 1
                type: integer
              maxRequestMib:
                default: 16
                description: The largest request.
                maximum: 1024
                minimum: 1
                type: integer
              log:
                description: A URI, or an absolute path on a volume of `template`, at which each decision
                  is logged.
                maxLength: 1024
                pattern: ^([!-~]([ -~]*[!-~])?)$
                type: string
              image:
                description: The default is the job's `spec.image`, or else the chart's.
                maxLength: 512
                pattern: ^([!-~]+)$
                type: string
              resources:
                description: The container's requests and limits.
                type: object
                x-kubernetes-validations:
                - message: requests takes cpu, memory, ephemeral-storage, hugepages-SIZE and DOMAIN/NAME
                  rule: '!has(self.requests) || self.requests.all(name, name.matches(''^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$''))'
                - message: limits takes cpu, memory, ephemeral-storage, hugepages-SIZE and DOMAIN/NAME
                  rule: '!has(self.limits) || self.limits.all(name, name.matches(''^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$''))'
                properties:
                  requests:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: 'What the scheduler sets aside, such as `{cpu: 500m, memory: 1Gi}`.'
                    maxProperties: 32
                    type: object
                  limits:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: 'The most that the container may use, such as `{nvidia.com/gpu: 1}`.'
                    maxProperties: 32
                    type: object
                  claims:
                    description: Devices from dynamic resource allocation.
                    items:
                      required:
                      - name
                      type: object
                      properties:
                        name:
                          description: An entry of the pod template's `resourceClaims`.
                          maxLength: 256
                          minLength: 1
                          type: string
                        request:
                          description: One request of that claim. The default is all of them.
                          maxLength: 256
                          minLength: 1
                          type: string
                    maxItems: 32
                    type: array
              template:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: A partial pod template, merged over the operator's. The main container is
                  `server`.
                type: object
          status:
            description: What the operator has seen of the server.
            type: object
            properties:
              reason:
                description: '`Serving`, or what keeps the pods from being as the spec says, in one word.'
                type: string
              message:
                description: The cause in full.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              conditions:
                description: '`Ready` while any pod answers, and `Updated` when all are ready and as the
                  spec says.'
                items:
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                  properties:
                    type:
                      description: A phase but `Pending`, `Finished` (either outcome), `StorageFailing`
                        or `EditIgnored`.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition describes.
                      type: integer
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              replicas:
                default: 0
                description: Pods that exist, old and new.
                type: integer
              readyReplicas:
                default: 0
                description: Pods that answer.
                type: integer
              updatedReplicas:
                default: 0
                description: Pods that answer, and are of the newest revision.
                type: integer
              selector:
                description: The label selector of the pods.
                type: string
              url:
                description: The model's address in the cluster, over HTTP.
                type: string
              grpcAddress:
                description: The server's address in the cluster, over gRPC.
                type: string
              tokenSecret:
                description: The Secret whose key `token` requests must carry.
                type: string
              source:
                description: Where the newest pods take their policy from. It stays while the job goes
                  on or is gone.
                required:
                - policy
                type: object
                properties:
                  policy:
                    description: The `spec.policy` that it stands for.
                    type: string
                  input:
                    description: What one `rljob://NAME` stood for when the job began.
                    required:
                    - name
                    - runFolder
                    type: object
                    properties:
                      name:
                        description: The RLJob or RLSearch.
                        type: string
                      runFolder:
                        description: Where the policy and the curves are.
                        type: object
                        properties:
                          uri:
                            description: The folder, for a job with `storage.uri`.
                            type: string
                          claimName:
                            description: The PersistentVolumeClaim.
                            type: string
                          path:
                            description: The folder, relative to the root of the volume.
                            type: string
                      secretName:
                        description: The Secret that opens its bucket.
                        type: string
                  version:
                    description: It changes each time that the job succeeds.
                    type: string
                  image:
                    description: The job's `spec.image`.
                    type: string
                  template:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: 'What the pods take over from the job''s learner: its identity, variables
                      and settings.'
                    type: object
                  hasCode:
                    description: The policy names code, and the job has `spec.code`, so the pods get what
                      the run has kept.
                    type: boolean
                  hasState:
                    description: The job's manifest gives the policy a state.
                    type: boolean
                  oneNode:
                    description: The claim serves one node at a time, so all the pods run on one.
                    type: boolean
