# Generated from rljob/spec by hack/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rljobs.rljob.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rljob.dev
  scope: Namespaced
  names:
    kind: RLJob
    plural: rljobs
    singular: rljob
    categories:
    - rl
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.actors.replicas
        statusReplicasPath: .status.actors.replicas
        labelSelectorPath: .status.actors.selector
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Actors
      type: integer
      jsonPath: .status.actors.replicas
    - name: Env-Steps
      type: integer
      jsonPath: .status.progress.envSteps
    - name: Steps/s
      type: number
      jsonPath: .status.progress.envStepsPerSecond
    - name: Return
      type: number
      jsonPath: .status.progress.meanReturn
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Updated
      type: date
      jsonPath: .status.updateTime
    - name: Device
      type: string
      jsonPath: .status.device
      priority: 1
    schema:
      openAPIV3Schema:
        description: One reinforcement-learning run.
        type: object
        required:
        - spec
        x-kubernetes-validations:
        - rule: 'has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == ''Failed''
            || (has(self.spec.environment) ? has(oldSelf.spec.environment) && self.spec.environment ==
            oldSelf.spec.environment : !has(oldSelf.spec.environment)) && (has(self.spec.dataset) ? has(oldSelf.spec.dataset)
            && self.spec.dataset == oldSelf.spec.dataset : !has(oldSelf.spec.dataset)) && self.spec.algorithm
            == oldSelf.spec.algorithm && self.spec.model == oldSelf.spec.model && self.spec.connectors
            == oldSelf.spec.connectors && (has(self.spec.policies) ? has(oldSelf.spec.policies) && self.spec.policies
            == oldSelf.spec.policies : !has(oldSelf.spec.policies)) && (has(self.spec.selfPlay) ? has(oldSelf.spec.selfPlay)
            && self.spec.selfPlay == oldSelf.spec.selfPlay : !has(oldSelf.spec.selfPlay)) && self.spec.actors.device
            == oldSelf.spec.actors.device && (has(self.spec.actors.envsPerActor) ? has(oldSelf.spec.actors.envsPerActor)
            && self.spec.actors.envsPerActor == oldSelf.spec.actors.envsPerActor : !has(oldSelf.spec.actors.envsPerActor))
            && self.spec.actors.inference == oldSelf.spec.actors.inference && (has(self.spec.actors.workers)
            ? has(oldSelf.spec.actors.workers) && self.spec.actors.workers == oldSelf.spec.actors.workers
            : !has(oldSelf.spec.actors.workers)) && self.spec.actors.stepTimeoutSeconds == oldSelf.spec.actors.stepTimeoutSeconds
            && (has(self.spec.actors.stragglerSeconds) ? has(oldSelf.spec.actors.stragglerSeconds) &&
            self.spec.actors.stragglerSeconds == oldSelf.spec.actors.stragglerSeconds : !has(oldSelf.spec.actors.stragglerSeconds))
            && self.spec.learner.device == oldSelf.spec.learner.device && self.spec.learner.replicas ==
            oldSelf.spec.learner.replicas && (has(self.spec.learner.queueSize) ? has(oldSelf.spec.learner.queueSize)
            && self.spec.learner.queueSize == oldSelf.spec.learner.queueSize : !has(oldSelf.spec.learner.queueSize))
            && (has(self.spec.learner.maxWeightsAge) ? has(oldSelf.spec.learner.maxWeightsAge) && self.spec.learner.maxWeightsAge
            == oldSelf.spec.learner.maxWeightsAge : !has(oldSelf.spec.learner.maxWeightsAge)) && (has(self.spec.learner.updateTimeoutSeconds)
            ? has(oldSelf.spec.learner.updateTimeoutSeconds) && self.spec.learner.updateTimeoutSeconds
            == oldSelf.spec.learner.updateTimeoutSeconds : !has(oldSelf.spec.learner.updateTimeoutSeconds))
            && (has(self.spec.learner.cudaGraphs) ? has(oldSelf.spec.learner.cudaGraphs) && self.spec.learner.cudaGraphs
            == oldSelf.spec.learner.cudaGraphs : !has(oldSelf.spec.learner.cudaGraphs)) && (has(self.spec.learner.compile)
            ? has(oldSelf.spec.learner.compile) && self.spec.learner.compile == oldSelf.spec.learner.compile
            : !has(oldSelf.spec.learner.compile)) && self.spec.learner.precision == oldSelf.spec.learner.precision
            && (has(self.spec.evaluation) ? has(oldSelf.spec.evaluation) && self.spec.evaluation == oldSelf.spec.evaluation
            : !has(oldSelf.spec.evaluation)) && (has(self.spec.constraints) ? has(oldSelf.spec.constraints)
            && self.spec.constraints == oldSelf.spec.constraints : !has(oldSelf.spec.constraints)) &&
            (has(self.spec.schedules) ? has(oldSelf.spec.schedules) && self.spec.schedules == oldSelf.spec.schedules
            : !has(oldSelf.spec.schedules)) && (has(self.spec.callbacks) ? has(oldSelf.spec.callbacks)
            && self.spec.callbacks == oldSelf.spec.callbacks : !has(oldSelf.spec.callbacks)) && (has(self.spec.tracking)
            ? has(oldSelf.spec.tracking) && self.spec.tracking == oldSelf.spec.tracking : !has(oldSelf.spec.tracking))
            && self.spec.checkpoint == oldSelf.spec.checkpoint && self.spec.storage == oldSelf.spec.storage
            && self.spec.seed == oldSelf.spec.seed && (has(self.spec.image) ? has(oldSelf.spec.image)
            && self.spec.image == oldSelf.spec.image : !has(oldSelf.spec.image)) && (has(self.spec.code)
            ? has(oldSelf.spec.code) && self.spec.code == oldSelf.spec.code : !has(oldSelf.spec.code))'
          fieldPath: .spec
          messageExpression: '(!((has(self.spec.environment) ? has(oldSelf.spec.environment) && self.spec.environment
            == oldSelf.spec.environment : !has(oldSelf.spec.environment))) ? ''environment'' : !((has(self.spec.dataset)
            ? has(oldSelf.spec.dataset) && self.spec.dataset == oldSelf.spec.dataset : !has(oldSelf.spec.dataset)))
            ? ''dataset'' : !(self.spec.algorithm == oldSelf.spec.algorithm) ? ''algorithm'' : !(self.spec.model
            == oldSelf.spec.model) ? ''model'' : !(self.spec.connectors == oldSelf.spec.connectors) ?
            ''connectors'' : !((has(self.spec.policies) ? has(oldSelf.spec.policies) && self.spec.policies
            == oldSelf.spec.policies : !has(oldSelf.spec.policies))) ? ''policies'' : !((has(self.spec.selfPlay)
            ? has(oldSelf.spec.selfPlay) && self.spec.selfPlay == oldSelf.spec.selfPlay : !has(oldSelf.spec.selfPlay)))
            ? ''selfPlay'' : !(self.spec.actors.device == oldSelf.spec.actors.device) ? ''actors.device''
            : !((has(self.spec.actors.envsPerActor) ? has(oldSelf.spec.actors.envsPerActor) && self.spec.actors.envsPerActor
            == oldSelf.spec.actors.envsPerActor : !has(oldSelf.spec.actors.envsPerActor))) ? ''actors.envsPerActor''
            : !(self.spec.actors.inference == oldSelf.spec.actors.inference) ? ''actors.inference'' :
            !((has(self.spec.actors.workers) ? has(oldSelf.spec.actors.workers) && self.spec.actors.workers
            == oldSelf.spec.actors.workers : !has(oldSelf.spec.actors.workers))) ? ''actors.workers''
            : !(self.spec.actors.stepTimeoutSeconds == oldSelf.spec.actors.stepTimeoutSeconds) ? ''actors.stepTimeoutSeconds''
            : !((has(self.spec.actors.stragglerSeconds) ? has(oldSelf.spec.actors.stragglerSeconds) &&
            self.spec.actors.stragglerSeconds == oldSelf.spec.actors.stragglerSeconds : !has(oldSelf.spec.actors.stragglerSeconds)))
            ? ''actors.stragglerSeconds'' : !(self.spec.learner.device == oldSelf.spec.learner.device)
            ? ''learner.device'' : !(self.spec.learner.replicas == oldSelf.spec.learner.replicas) ? ''learner.replicas''
            : !((has(self.spec.learner.queueSize) ? has(oldSelf.spec.learner.queueSize) && self.spec.learner.queueSize
            == oldSelf.spec.learner.queueSize : !has(oldSelf.spec.learner.queueSize))) ? ''learner.queueSize''
            : !((has(self.spec.learner.maxWeightsAge) ? has(oldSelf.spec.learner.maxWeightsAge) && self.spec.learner.maxWeightsAge
            == oldSelf.spec.learner.maxWeightsAge : !has(oldSelf.spec.learner.maxWeightsAge))) ? ''learner.maxWeightsAge''
            : !((has(self.spec.learner.updateTimeoutSeconds) ? has(oldSelf.spec.learner.updateTimeoutSeconds)
            && self.spec.learner.updateTimeoutSeconds == oldSelf.spec.learner.updateTimeoutSeconds : !has(oldSelf.spec.learner.updateTimeoutSeconds)))
            ? ''learner.updateTimeoutSeconds'' : !((has(self.spec.learner.cudaGraphs) ? has(oldSelf.spec.learner.cudaGraphs)
            && self.spec.learner.cudaGraphs == oldSelf.spec.learner.cudaGraphs : !has(oldSelf.spec.learner.cudaGraphs)))
            ? ''learner.cudaGraphs'' : !((has(self.spec.learner.compile) ? has(oldSelf.spec.learner.compile)
            && self.spec.learner.compile == oldSelf.spec.learner.compile : !has(oldSelf.spec.learner.compile)))
            ? ''learner.compile'' : !(self.spec.learner.precision == oldSelf.spec.learner.precision) ?
            ''learner.precision'' : !((has(self.spec.evaluation) ? has(oldSelf.spec.evaluation) && self.spec.evaluation
            == oldSelf.spec.evaluation : !has(oldSelf.spec.evaluation))) ? ''evaluation'' : !((has(self.spec.constraints)
            ? has(oldSelf.spec.constraints) && self.spec.constraints == oldSelf.spec.constraints : !has(oldSelf.spec.constraints)))
            ? ''constraints'' : !((has(self.spec.schedules) ? has(oldSelf.spec.schedules) && self.spec.schedules
            == oldSelf.spec.schedules : !has(oldSelf.spec.schedules))) ? ''schedules'' : !((has(self.spec.callbacks)
            ? has(oldSelf.spec.callbacks) && self.spec.callbacks == oldSelf.spec.callbacks : !has(oldSelf.spec.callbacks)))
            ? ''callbacks'' : !((has(self.spec.tracking) ? has(oldSelf.spec.tracking) && self.spec.tracking
            == oldSelf.spec.tracking : !has(oldSelf.spec.tracking))) ? ''tracking'' : !(self.spec.checkpoint
            == oldSelf.spec.checkpoint) ? ''checkpoint'' : !(self.spec.storage == oldSelf.spec.storage)
            ? ''storage'' : !(self.spec.seed == oldSelf.spec.seed) ? ''seed'' : !((has(self.spec.image)
            ? has(oldSelf.spec.image) && self.spec.image == oldSelf.spec.image : !has(oldSelf.spec.image)))
            ? ''image'' : !((has(self.spec.code) ? has(oldSelf.spec.code) && self.spec.code == oldSelf.spec.code
            : !has(oldSelf.spec.code))) ? ''code'' : ''spec'') + '' cannot change on a live job; only
            actors.replicas, actors.autoscale, actors.resources, actors.template, actors.groups, learner.resources,
            learner.template, stop, suspend, backoffLimit, activeDeadlineSeconds, ttlSecondsAfterFinished
            can'''
        - rule: '!(has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == ''Failed'')
            || !has(oldSelf.status.runFolder) || (has(self.spec.storage.uri) ? has(oldSelf.spec.storage.uri)
            && self.spec.storage.uri == oldSelf.spec.storage.uri : !has(oldSelf.spec.storage.uri)) &&
            (has(self.spec.storage.claimName) ? has(oldSelf.spec.storage.claimName) && self.spec.storage.claimName
            == oldSelf.spec.storage.claimName : !has(oldSelf.spec.storage.claimName)) && (has(self.spec.storage.size)
            ? has(oldSelf.spec.storage.size) && self.spec.storage.size == oldSelf.spec.storage.size :
            !has(oldSelf.spec.storage.size)) && (has(self.spec.storage.storageClassName) ? has(oldSelf.spec.storage.storageClassName)
            && self.spec.storage.storageClassName == oldSelf.spec.storage.storageClassName : !has(oldSelf.spec.storage.storageClassName))
            && self.spec.storage.retain == oldSelf.spec.storage.retain && self.spec.learner.replicas ==
            oldSelf.spec.learner.replicas'
          fieldPath: .spec
          messageExpression: '(!((has(self.spec.storage.uri) ? has(oldSelf.spec.storage.uri) && self.spec.storage.uri
            == oldSelf.spec.storage.uri : !has(oldSelf.spec.storage.uri))) ? ''storage.uri'' : !((has(self.spec.storage.claimName)
            ? has(oldSelf.spec.storage.claimName) && self.spec.storage.claimName == oldSelf.spec.storage.claimName
            : !has(oldSelf.spec.storage.claimName))) ? ''storage.claimName'' : !((has(self.spec.storage.size)
            ? has(oldSelf.spec.storage.size) && self.spec.storage.size == oldSelf.spec.storage.size :
            !has(oldSelf.spec.storage.size))) ? ''storage.size'' : !((has(self.spec.storage.storageClassName)
            ? has(oldSelf.spec.storage.storageClassName) && self.spec.storage.storageClassName == oldSelf.spec.storage.storageClassName
            : !has(oldSelf.spec.storage.storageClassName))) ? ''storage.storageClassName'' : !(self.spec.storage.retain
            == oldSelf.spec.storage.retain) ? ''storage.retain'' : !(self.spec.learner.replicas == oldSelf.spec.learner.replicas)
            ? ''learner.replicas'' : ''spec'') + '' cannot change once the job has a run folder; delete
            it and apply it anew'''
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
            description: What to train, and how.
            required:
            - algorithm
            - stop
            type: object
            x-kubernetes-validations:
            - message: environment is required, except by bc and iql
              rule: ((has(self.environment)) || (has(self.algorithm.bc) || has(self.algorithm.iql)))
            - message: bc and iql need a dataset
              rule: ((has(self.dataset)) || !(has(self.algorithm.bc) || has(self.algorithm.iql)))
            - message: 'ppo, appo and impala have no replay for a dataset: clone it with bc, and start
                from that run with checkpoint.initFrom'
              rule: '!((has(self.dataset)) && (has(self.algorithm.ppo) || has(self.algorithm.appo) ||
                has(self.algorithm.impala)))'
            - message: a dataset trains one policy on one learner, without policies or selfPlay
              rule: (!(has(self.dataset)) || (((has(self.learner.replicas)) && (self.learner.replicas
                == 1)) && !(has(self.policies) || has(self.selfPlay))))
            - message: the actors of bc and iql only evaluate, so they take neither autoscale nor central
                inference
              rule: (!(has(self.algorithm.bc) || has(self.algorithm.iql)) || (!(has(self.actors.autoscale))
                && ((has(self.actors.inference)) && (self.actors.inference == "local"))))
            - message: evaluation and stop.meanReturn need an environment
              rule: ((has(self.environment)) || !(has(self.evaluation) || has(self.stop.meanReturn)))
            - message: actors.groups need an environment
              rule: ((has(self.environment)) || !(has(self.actors.groups)))
            - message: each of actors.groups needs a name of its own
              rule: '!has(self.actors.groups) || self.actors.groups.all(a, self.actors.groups.exists_one(b,
                a.name == b.name))'
            - message: actors.replicas and actors.autoscale size only the groups that leave out replicas,
                and every group sets its own
              rule: (!has(self.actors.groups) || self.actors.groups.exists(g, !has(g.replicas))) || self.actors.replicas
                <= 1 && !has(self.actors.autoscale)
            - message: 'actors.replicas and actors.autoscale size only the groups that leave out replicas,
                and every group sets its own: edit a group''s replicas, or set suspend'
              rule: (!has(self.actors.groups) || self.actors.groups.exists(g, !has(g.replicas))) || (!has(oldSelf.actors.groups)
                || oldSelf.actors.groups.exists(g, !has(g.replicas))) || self.actors.replicas != 0 ||
                oldSelf.actors.replicas == 0
            - message: each of policies needs a name of its own
              rule: '!has(self.policies) || self.policies.all(a, self.policies.exists_one(b, a.name ==
                b.name))'
            - message: at least one of policies must not be frozen
              rule: '!has(self.policies) || self.policies.exists(p, !p.frozen)'
            - message: stop.policy must name one of policies
              rule: '!has(self.stop.policy) || has(self.policies) && self.policies.exists(p, p.name ==
                self.stop.policy)'
            - message: constraints need ppo or appo, without selfPlay
              rule: (!(has(self.constraints)) || ((has(self.algorithm.ppo) || has(self.algorithm.appo))
                && !(has(self.selfPlay))))
            - message: each of schedules needs a target of its own
              rule: '!has(self.schedules) || self.schedules.all(a, self.schedules.exists_one(b, a.target
                == b.target))'
            - message: of ppo's settings, schedules can change only learningRate, entropyWeight, valueWeight,
                discount, traceDecay, explorationBonus, clipRatio, valueClip, targetKl, epochs
              rule: '!has(self.schedules) || !has(self.algorithm.ppo) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.entropyWeight'', ''algorithm.valueWeight'',
                ''algorithm.discount'', ''algorithm.traceDecay'', ''algorithm.explorationBonus'', ''algorithm.clipRatio'',
                ''algorithm.valueClip'', ''algorithm.targetKl'', ''algorithm.epochs''])'
            - message: of impala's settings, schedules can change only learningRate, entropyWeight, valueWeight,
                discount, traceDecay, explorationBonus, rhoClip, traceClip
              rule: '!has(self.schedules) || !has(self.algorithm.impala) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.entropyWeight'', ''algorithm.valueWeight'',
                ''algorithm.discount'', ''algorithm.traceDecay'', ''algorithm.explorationBonus'', ''algorithm.rhoClip'',
                ''algorithm.traceClip''])'
            - message: of appo's settings, schedules can change only learningRate, entropyWeight, valueWeight,
                discount, traceDecay, explorationBonus, rhoClip, traceClip, clipRatio
              rule: '!has(self.schedules) || !has(self.algorithm.appo) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.entropyWeight'', ''algorithm.valueWeight'',
                ''algorithm.discount'', ''algorithm.traceDecay'', ''algorithm.explorationBonus'', ''algorithm.rhoClip'',
                ''algorithm.traceClip'', ''algorithm.clipRatio''])'
            - message: of dqn's settings, schedules can change only learningRate, discount, epsilon, importanceExponent,
                replayRatio, targetPeriod
              rule: '!has(self.schedules) || !has(self.algorithm.dqn) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.epsilon'',
                ''algorithm.importanceExponent'', ''algorithm.replayRatio'', ''algorithm.targetPeriod''])'
            - message: of apex's settings, schedules can change only learningRate, discount, epsilon,
                importanceExponent, replayRatio, targetPeriod
              rule: '!has(self.schedules) || !has(self.algorithm.apex) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.epsilon'',
                ''algorithm.importanceExponent'', ''algorithm.replayRatio'', ''algorithm.targetPeriod''])'
            - message: of r2d2's settings, schedules can change only learningRate, discount, epsilon,
                importanceExponent, replayRatio, targetPeriod
              rule: '!has(self.schedules) || !has(self.algorithm.r2d2) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.epsilon'',
                ''algorithm.importanceExponent'', ''algorithm.replayRatio'', ''algorithm.targetPeriod''])'
            - message: of sac's settings, schedules can change only learningRate, discount, targetRate,
                temperature, targetEntropy, updatesPerStep
              rule: '!has(self.schedules) || !has(self.algorithm.sac) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.targetRate'',
                ''algorithm.temperature'', ''algorithm.targetEntropy'', ''algorithm.updatesPerStep''])'
            - message: of xqc's settings, schedules can change only learningRate, discount, targetRate,
                temperature, targetEntropy, updatesPerStep
              rule: '!has(self.schedules) || !has(self.algorithm.xqc) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.targetRate'',
                ''algorithm.temperature'', ''algorithm.targetEntropy'', ''algorithm.updatesPerStep''])'
            - message: of ddppo's settings, schedules can change only learningRate, discount, targetRate,
                temperature, targetEntropy, updatesPerStep
              rule: '!has(self.schedules) || !has(self.algorithm.ddppo) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.targetRate'',
                ''algorithm.temperature'', ''algorithm.targetEntropy'', ''algorithm.updatesPerStep''])'
            - message: of bc's settings, schedules can change only learningRate
              rule: '!has(self.schedules) || !has(self.algorithm.bc) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate''])'
            - message: of iql's settings, schedules can change only learningRate, discount, expectile,
                inverseTemperature
              rule: '!has(self.schedules) || !has(self.algorithm.iql) || self.schedules.all(s, !s.target.startsWith(''algorithm.'')
                || s.target in [''algorithm.learningRate'', ''algorithm.discount'', ''algorithm.expectile'',
                ''algorithm.inverseTemperature''])'
            - message: evaluation.metric must be one of infoMetrics
              rule: '!has(self.evaluation) || !has(self.evaluation.metric) || has(self.selfPlay) && self.evaluation.metric.matches(''^(rating$|win_rate/|loss_rate/)'')
                || self.evaluation.metric in (has(self.evaluation.environment) && has(self.evaluation.environment.infoMetrics)
                ? self.evaluation.environment.infoMetrics : has(self.environment) ? self.environment.infoMetrics
                : [])'
            - message: a win rate or a loss rate in evaluation.metric must name an opponent of selfPlay
              rule: '!has(self.evaluation) || !has(self.evaluation.metric) || !has(self.selfPlay) || !self.evaluation.metric.matches(''^(win|loss)_rate/'')
                || (has(self.selfPlay.opponents) ? self.selfPlay.opponents.exists(o, self.evaluation.metric.endsWith(''/''
                + o.name)) : self.evaluation.metric.endsWith(''/random''))'
            - message: selfPlay trains one policy for every seat, so it cannot have policies
              rule: '!((has(self.selfPlay)) && (has(self.policies)))'
            - message: stop.rating needs selfPlay, with a poolSize of at least 2
              rule: '!has(self.stop.rating) || has(self.selfPlay) && self.selfPlay.poolSize >= 2'
            - message: stop.winRates must name opponents of selfPlay
              rule: '!has(self.stop.winRates) || self.stop.winRates.all(n, has(self.selfPlay) && (has(self.selfPlay.opponents)
                ? self.selfPlay.opponents.exists(o, o.name == n) : n == ''random''))'
            - message: 'algorithm.custom needs learner.replicas to be 1: rljob cannot average its gradients'
              rule: (((has(self.learner.replicas)) && (self.learner.replicas == 1)) || !(has(self.algorithm.custom)))
            - message: 'algorithm.ddppo needs learner.replicas to be 1: its world model is fitted to all
                the data in one place'
              rule: (((has(self.learner.replicas)) && (self.learner.replicas == 1)) || !(has(self.algorithm.ddppo)))
            - message: 'algorithm.ppo cannot use actors.autoscale: more actors make its rounds larger,
                and no shorter'
              rule: '!((has(self.algorithm.ppo)) && (has(self.actors.autoscale)))'
            - message: learners take equal shares, so algorithm.impala.batchSize must be a multiple of
                learner.replicas times unrollLength
              rule: self.learner.replicas == 1 || !has(self.algorithm.impala) || self.learner.replicas
                * self.algorithm.impala.unrollLength < 1 || self.algorithm.impala.batchSize % (self.learner.replicas
                * self.algorithm.impala.unrollLength) == 0
            - message: learners take equal shares, so algorithm.appo.batchSize must be a multiple of learner.replicas
                times unrollLength
              rule: self.learner.replicas == 1 || !has(self.algorithm.appo) || self.learner.replicas *
                self.algorithm.appo.unrollLength < 1 || self.algorithm.appo.batchSize % (self.learner.replicas
                * self.algorithm.appo.unrollLength) == 0
            - message: learners take equal shares, so algorithm.ppo.batchSize must be a multiple of learner.replicas
              rule: self.learner.replicas == 1 || !has(self.algorithm.ppo) || self.learner.replicas <
                1 || self.algorithm.ppo.batchSize % (self.learner.replicas) == 0
            - message: learners take equal shares, so algorithm.dqn.batchSize must be a multiple of learner.replicas
              rule: self.learner.replicas == 1 || !has(self.algorithm.dqn) || self.learner.replicas <
                1 || self.algorithm.dqn.batchSize % (self.learner.replicas) == 0
            - message: learners take equal shares, so algorithm.apex.batchSize must be a multiple of learner.replicas
              rule: self.learner.replicas == 1 || !has(self.algorithm.apex) || self.learner.replicas <
                1 || self.algorithm.apex.batchSize % (self.learner.replicas) == 0
            - message: learners take equal shares, so algorithm.r2d2.batchSize must be a multiple of learner.replicas
                times sequenceLength
              rule: self.learner.replicas == 1 || !has(self.algorithm.r2d2) || self.learner.replicas *
                self.algorithm.r2d2.sequenceLength < 1 || self.algorithm.r2d2.batchSize % (self.learner.replicas
                * self.algorithm.r2d2.sequenceLength) == 0
            - message: learners take equal shares, so algorithm.sac.batchSize must be a multiple of learner.replicas
              rule: self.learner.replicas == 1 || !has(self.algorithm.sac) || self.learner.replicas <
                1 || self.algorithm.sac.batchSize % (self.learner.replicas) == 0
            - message: learners take equal shares, so algorithm.xqc.batchSize must be a multiple of learner.replicas
              rule: self.learner.replicas == 1 || !has(self.algorithm.xqc) || self.learner.replicas <
                1 || self.algorithm.xqc.batchSize % (self.learner.replicas) == 0
            - message: each learner needs an actor of its own, so actors.replicas (or autoscale.minReplicas,
                or the sum over groups) must not be below learner.replicas
              rule: '[(has(self.actors.groups) ? self.actors.groups.map(g, has(g.replicas) ? g.replicas
                : (has(self.actors.autoscale) ? self.actors.autoscale.minReplicas : self.actors.replicas)).sum()
                : (has(self.actors.autoscale) ? self.actors.autoscale.minReplicas : self.actors.replicas))].all(n,
                n == 0 || n >= self.learner.replicas)'
            properties:
              environment:
                description: What to train on. `bc` and `iql` only evaluate in it, and can do without.
                type: object
                x-kubernetes-validations:
                - message: set exactly one of id, factory, command, address
                  rule: '[has(self.id), has(self.factory), has(self.command), has(self.address)].filter(x,
                    x).size() == 1'
                properties:
                  id:
                    description: A Gymnasium id. `my_module:MyEnv-v0` imports the module first.
                    maxLength: 256
                    minLength: 1
                    type: string
                  factory:
                    description: "`module:function` that returns a Gymnasium, PettingZoo or dm_env environment.\n\
                      \nWith a parameter `num_envs`, it may return a Gymnasium vector environment. A parameter\
                      \ `index`\ngets a number that no other environment of the job has at the time."
                    maxLength: 256
                    pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                    type: string
                  command:
                    description: A program and its arguments, started once for each environment. No shell
                      reads them.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  address:
                    description: '`HOST:PORT` of a dm_env_rpc server, in which a world is created for
                      each environment.'
                    maxLength: 512
                    pattern: ^([^\s/]+:[0-9]{1,5})$
                    type: string
                  kwargs:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    default: {}
                    description: Keyword arguments of the environment. `${env:NAME}` in a text is that
                      variable's value.
                    type: object
                  secretName:
                    description: A Secret whose keys become variables of the actors and the learner. Cluster
                      only.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  wrappers:
                    default: []
                    description: Wrappers around each environment, innermost first.
                    items:
                      required:
                      - name
                      type: object
                      properties:
                        name:
                          description: '`module:Class` or `module:function`, called with the environment
                            and `kwargs`.'
                          maxLength: 256
                          pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                          type: string
                        kwargs:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          default: {}
                          description: Keyword arguments of the wrapper.
                          type: object
                    maxItems: 32
                    type: array
                  infoMetrics:
                    default: []
                    description: Keys of `info` to report, at an episode's end or as `sum(KEY)` or `mean(KEY)`
                      over it.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                  vectorization:
                    default: auto
                    description: '`auto` takes the environment''s own vector form if it has one. `plain`
                      never does.'
                    enum:
                    - auto
                    - plain
                    type: string
                  maxEntities:
                    description: "The most entities in a `Sequence` or nodes in a `Graph`, also for the\
                      \ saved policy.\n\nIt is 128 unless set. A graph may have four times as many edges."
                    maximum: 16384
                    minimum: 1
                    type: integer
                  lateRewards:
                    description: "In a parallel game, a step earns rewards until its agent acts again\
                      \ or the game ends.\n\nUnless set, it is switched on as soon as an agent leaves\
                      \ a game that goes on."
                    type: boolean
              dataset:
                description: Logged steps. `bc` and `iql` train on them, and any replay is filled with
                  them first.
                required:
                - uri
                type: object
                x-kubernetes-validations:
                - message: in uri, write another job as rljob://NAME/PATH, with its name in lower case
                    and no part of PATH that starts with a dot
                  rule: '!has(self.uri) || !self.uri.matches(''(?i)^rljob:'') || self.uri.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)+/?$'')'
                properties:
                  uri:
                    description: "A Minari dataset's folder, or CSV, JSON Lines or Parquet files: a path,\
                      \ pattern or URI.\n\n`rljob://NAME/PATH` names files that another job has left in\
                      \ its run folder."
                    maxLength: 4096
                    minLength: 1
                    type: string
                  columns:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    default: {}
                    description: The column or list of columns for each field, such as `reward`, that
                      has another name.
                    type: object
                  categories:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: "For each column of names, such as `left` and `right`, the list of them\
                      \ in their order.\n\nWith no environment it may be left out, and the run's `job.yaml`\
                      \ then lists them."
                    type: object
                  decimal:
                    default: .
                    description: The decimal mark in CSV files.
                    enum:
                    - .
                    - ','
                    type: string
                  actions:
                    description: For a table and no environment. Unless set, actions that are all whole
                      are discrete.
                    enum:
                    - discrete
                    - continuous
                    type: string
                  bandit:
                    description: "Each row of the table is an episode of one step.\n\nUnless set, it is\
                      \ so for a table with a `propensity` and no field that says what follows what."
                    type: boolean
                  heldOut:
                    default: 0.1
                    description: The share of the episodes that `bc` and `iql` only measure a loss on.
                    maximum: 0.5
                    minimum: 0
                    type: number
              algorithm:
                description: The learning algorithm. Set exactly one.
                type: object
                x-kubernetes-validations:
                - message: set exactly one of ppo, impala, appo, dqn, apex, r2d2, sac, xqc, ddppo, bc,
                    iql, custom
                  rule: '[has(self.ppo), has(self.impala), has(self.appo), has(self.dqn), has(self.apex),
                    has(self.r2d2), has(self.sac), has(self.xqc), has(self.ddppo), has(self.bc), has(self.iql),
                    has(self.custom)].filter(x, x).size() == 1'
                properties:
                  ppo:
                    description: 'PPO: in each round all actors collect with the same weights, and then
                      the learner trains.'
                    type: object
                    properties:
                      unrollLength:
                        default: 128
                        description: Steps that each environment takes in a round.
                        maximum: 100000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 256
                        description: Steps in a minibatch.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.0005
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      criticRateFactor:
                        default: 1.0
                        description: Multiplies the learning rate of the layers that serve the value estimate
                          alone.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      learningRateSchedule:
                        default: linear
                        description: '`linear` lowers the learning rate to zero over the budget in `stop`.'
                        enum:
                        - linear
                        - constant
                        type: string
                      minRateFactor:
                        default: 0.1
                        description: As a task is solved, the policy's learning rate falls to this share.
                          At 1 it stays.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      entropyWeight:
                        default: 0.0
                        description: Weight of the entropy bonus.
                        minimum: 0
                        type: number
                      valueWeight:
                        default: 0.5
                        description: Weight of the value loss.
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 0.5
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      traceDecay:
                        default: 0.95
                        description: The λ of GAE or V-trace. Lower values trust the value estimates more.
                        maximum: 1
                        minimum: 0
                        type: number
                      normalizeAdvantages:
                        default: true
                        description: Standardise the advantages of each batch.
                        type: boolean
                      explorationBonus:
                        description: The deviation of a reward for reaching what is new in the episode.
                          No return includes it.
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      subclass:
                        description: '`module:Class`, a subclass of this algorithm that changes its loss
                          or its network.'
                        maxLength: 256
                        pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                        type: string
                      parameters:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: Settings of your own, which that subclass reads.
                        type: object
                      epochs:
                        default: 10
                        description: Passes over each round's steps.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      clipRatio:
                        default: 0.2
                        description: An action's probability gains nothing from moving further than this
                          from the actor's.
                        exclusiveMinimum: true
                        maximum: 10
                        minimum: 0
                        type: number
                      valueClip:
                        description: The same for a value estimate, in deviations of the returns. It is
                          off unless set.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetKl:
                        description: A round ends early at a minibatch whose approximate KL is above 1.5
                          times this.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      sequenceLength:
                        default: 32
                        description: With an LSTM, the most steps that a gradient reaches back through.
                        maximum: 10000
                        minimum: 1
                        type: integer
                  impala:
                    description: 'IMPALA: actor-critic with V-trace, which trains on each step once.'
                    type: object
                    x-kubernetes-validations:
                    - message: batchSize must be a multiple of unrollLength
                      rule: self.unrollLength < 1 || self.batchSize % self.unrollLength == 0
                    properties:
                      unrollLength:
                        default: 32
                        description: Steps that an actor takes in each environment before it sends them.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 512
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.0006
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      criticRateFactor:
                        default: 12.0
                        description: Multiplies the learning rate of the layers that serve the value estimate
                          alone.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      learningRateSchedule:
                        default: linear
                        description: '`linear` lowers the learning rate to zero over the budget in `stop`.'
                        enum:
                        - linear
                        - constant
                        type: string
                      minRateFactor:
                        default: 0.1
                        description: As a task is solved, the policy's learning rate falls to this share.
                          At 1 it stays.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      entropyWeight:
                        default: 0.01
                        description: Weight of the entropy bonus.
                        minimum: 0
                        type: number
                      valueWeight:
                        default: 0.5
                        description: Weight of the value loss.
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 1.0
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      traceDecay:
                        default: 0.95
                        description: The λ of GAE or V-trace. Lower values trust the value estimates more.
                        maximum: 1
                        minimum: 0
                        type: number
                      normalizeAdvantages:
                        default: true
                        description: Standardise the advantages of each batch.
                        type: boolean
                      explorationBonus:
                        description: The deviation of a reward for reaching what is new in the episode.
                          No return includes it.
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      rhoClip:
                        default: 1.0
                        description: V-trace's ρ̄, the largest importance weight of a step.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      traceClip:
                        default: 1.0
                        description: V-trace's c̄, the largest importance weight within a trace.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                  appo:
                    description: 'APPO: V-trace values with PPO''s clipped ratio, which lets it train
                      on a step again.'
                    type: object
                    x-kubernetes-validations:
                    - message: batchSize must be a multiple of unrollLength
                      rule: self.unrollLength < 1 || self.batchSize % self.unrollLength == 0
                    properties:
                      unrollLength:
                        default: 32
                        description: Steps that an actor takes in each environment before it sends them.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 1024
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.0007
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      criticRateFactor:
                        default: 8.0
                        description: Multiplies the learning rate of the layers that serve the value estimate
                          alone.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      learningRateSchedule:
                        default: linear
                        description: '`linear` lowers the learning rate to zero over the budget in `stop`.'
                        enum:
                        - linear
                        - constant
                        type: string
                      minRateFactor:
                        default: 0.1
                        description: As a task is solved, the policy's learning rate falls to this share.
                          At 1 it stays.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      entropyWeight:
                        default: 0.01
                        description: Weight of the entropy bonus.
                        minimum: 0
                        type: number
                      valueWeight:
                        default: 0.5
                        description: Weight of the value loss.
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 1.0
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      traceDecay:
                        default: 0.95
                        description: The λ of GAE or V-trace. Lower values trust the value estimates more.
                        maximum: 1
                        minimum: 0
                        type: number
                      normalizeAdvantages:
                        default: true
                        description: Standardise the advantages of each batch.
                        type: boolean
                      explorationBonus:
                        description: The deviation of a reward for reaching what is new in the episode.
                          No return includes it.
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      rhoClip:
                        default: 1.0
                        description: V-trace's ρ̄, the largest importance weight of a step.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      traceClip:
                        default: 1.0
                        description: V-trace's c̄, the largest importance weight within a trace.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      clipRatio:
                        default: 0.2
                        description: An action's probability gains nothing from moving further than this
                          from the actor's.
                        exclusiveMinimum: true
                        maximum: 10
                        minimum: 0
                        type: number
                      epochs:
                        description: "Times that each step is trained on. Unless set, it is 10 for a small\
                          \ MLP, and otherwise 4.\n\nA small MLP has no layer wider than 64 and no LSTM,\
                          \ and does not come from `bc` or `iql`."
                        maximum: 1000
                        minimum: 1
                        type: integer
                  dqn:
                    description: 'DQN: Q-learning from a replay, with a rate of exploration that falls
                      over the budget.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    properties:
                      unrollLength:
                        description: "Steps that an actor takes in each environment before it sends them.\n\
                          \nUnless set, it is 16, or up to 16 times that for an actor with fewer than\
                          \ 16 environments."
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 128
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      returnSteps:
                        description: The n of n-step returns. Unless set, it is 3, or 1 with `hindsight`.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.0005
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 40.0
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetPeriod:
                        default: 250
                        description: Updates between copies to the target network.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      capacity:
                        default: 200000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 2000
                        description: Env steps before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      replayRatio:
                        default: 32.0
                        description: Trained steps per env step, held by making either side wait. 0 lets
                          both run freely.
                        minimum: 0
                        type: number
                      priorityExponent:
                        default: 0.0
                        description: Sampling follows priority to this power. 0 is uniform, and 0.6 is
                          usual for priorities.
                        maximum: 4
                        minimum: 0
                        type: number
                      importanceExponent:
                        default: 0.4
                        description: The β of importance weights at the start.
                        maximum: 1
                        minimum: 0
                        type: number
                      finalImportanceExponent:
                        default: 1.0
                        description: β at the end of the budget in `stop`.
                        maximum: 1
                        minimum: 0
                        type: number
                      hindsight:
                        description: Replays steps as if what their episode later achieved had been its
                          goal.
                        type: object
                        properties:
                          share:
                            default: 0.8
                            description: The share of each batch that gets such a goal.
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          reward:
                            description: '`module:function` in the place of the environment''s `compute_reward`.'
                            maxLength: 256
                            pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                            type: string
                      subclass:
                        description: '`module:Class`, a subclass of this algorithm that changes its loss
                          or its network.'
                        maxLength: 256
                        pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                        type: string
                      parameters:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: Settings of your own, which that subclass reads.
                        type: object
                      epsilon:
                        default: 1.0
                        description: The rate of exploration at the start.
                        maximum: 1
                        minimum: 0
                        type: number
                      finalEpsilon:
                        default: 0.05
                        description: The rate of exploration after `explorationFraction`.
                        maximum: 1
                        minimum: 0
                        type: number
                      explorationFraction:
                        default: 0.1
                        description: The share of the budget in `stop` over which the rate of exploration
                          falls.
                        maximum: 1
                        minimum: 0
                        type: number
                      double:
                        default: true
                        description: The trained network chooses the next action, and the target network
                          values it.
                        type: boolean
                      duelling:
                        default: true
                        description: The network estimates a state's value and each action's advantage
                          apart.
                        type: boolean
                  apex:
                    description: 'Ape-X: Q-learning from a prioritised replay that many explorers fill.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    properties:
                      unrollLength:
                        description: "Steps that an actor takes in each environment before it sends them.\n\
                          \nUnless set, it is 16, or up to 16 times that for an actor with fewer than\
                          \ 16 environments."
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 128
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      returnSteps:
                        description: The n of n-step returns. Unless set, it is 3, or 1 with `hindsight`.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.001
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 40.0
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetPeriod:
                        default: 50
                        description: Updates between copies to the target network.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      capacity:
                        default: 200000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 2000
                        description: Env steps before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      replayRatio:
                        default: 8.0
                        description: Trained steps per env step, held by making either side wait. 0 lets
                          both run freely.
                        minimum: 0
                        type: number
                      priorityExponent:
                        default: 0.6
                        description: Sampling follows priority to this power. 0 is uniform.
                        maximum: 4
                        minimum: 0
                        type: number
                      importanceExponent:
                        default: 0.4
                        description: The β of importance weights at the start.
                        maximum: 1
                        minimum: 0
                        type: number
                      finalImportanceExponent:
                        default: 1.0
                        description: β at the end of the budget in `stop`.
                        maximum: 1
                        minimum: 0
                        type: number
                      epsilon:
                        default: 0.4
                        description: The highest rate of exploration.
                        maximum: 1
                        minimum: 0
                        type: number
                      epsilonSpread:
                        default: 7.0
                        description: Environment i of N explores at a rate of epsilon^(1 + epsilonSpread
                          * i / (N - 1)).
                        maximum: 100
                        minimum: 0
                        type: number
                      hindsight:
                        description: Replays steps as if what their episode later achieved had been its
                          goal.
                        type: object
                        properties:
                          share:
                            default: 0.8
                            description: The share of each batch that gets such a goal.
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          reward:
                            description: '`module:function` in the place of the environment''s `compute_reward`.'
                            maxLength: 256
                            pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                            type: string
                  r2d2:
                    description: 'R2D2: Ape-X with an LSTM, trained on sequences.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    - message: burnIn must not be above sequenceLength
                      rule: self.burnIn <= self.sequenceLength
                    - message: unrollLength must not be above sequenceLength (steps would go untrained)
                      rule: self.unrollLength <= self.sequenceLength
                    - message: batchSize must be a multiple of sequenceLength
                      rule: self.sequenceLength < 1 || self.batchSize % self.sequenceLength == 0
                    properties:
                      unrollLength:
                        default: 8
                        description: Steps that an actor takes before it sends them, and between the starts
                          of two sequences.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 512
                        description: 'Trained steps per update: the number of sequences times sequenceLength.'
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      returnSteps:
                        default: 5
                        description: The n of n-step returns.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.001
                        description: The optimiser's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      optimizer:
                        default: adam
                        description: The optimiser. `rmsprop` has a decay of 0.99, and `centeredRmsprop`
                          one of 0.95.
                        enum:
                        - adam
                        - rmsprop
                        - centeredRmsprop
                        type: string
                      optimizerEpsilon:
                        description: The optimiser's ε, which is added after the square root. It is 1e-5
                          unless set.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 40.0
                        description: A longer gradient is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetPeriod:
                        default: 50
                        description: Updates between copies to the target network.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      capacity:
                        default: 200000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 2000
                        description: Env steps before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      replayRatio:
                        default: 16.0
                        description: Trained steps per env step, held by making either side wait. 0 lets
                          both run freely.
                        minimum: 0
                        type: number
                      priorityExponent:
                        default: 0.9
                        description: Sampling follows priority to this power. 0 is uniform.
                        maximum: 4
                        minimum: 0
                        type: number
                      importanceExponent:
                        default: 0.6
                        description: The β of importance weights at the start.
                        maximum: 1
                        minimum: 0
                        type: number
                      finalImportanceExponent:
                        default: 0.6
                        description: β at the end of the budget in `stop`.
                        maximum: 1
                        minimum: 0
                        type: number
                      epsilon:
                        default: 0.4
                        description: The highest rate of exploration.
                        maximum: 1
                        minimum: 0
                        type: number
                      epsilonSpread:
                        default: 7.0
                        description: Environment i of N explores at a rate of epsilon^(1 + epsilonSpread
                          * i / (N - 1)).
                        maximum: 100
                        minimum: 0
                        type: number
                      sequenceLength:
                        default: 16
                        description: Trained steps in a sequence.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      burnIn:
                        default: 4
                        description: Steps before them that only warm the recurrent state up.
                        maximum: 10000
                        minimum: 0
                        type: integer
                      priorityMaxShare:
                        default: 0.9
                        description: The share of a sequence's largest TD error in its priority. The rest
                          is the mean's.
                        maximum: 1
                        minimum: 0
                        type: number
                  sac:
                    description: 'SAC: off-policy actor-critic for bounded continuous actions.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    properties:
                      unrollLength:
                        description: "Steps that an actor takes in each environment before it sends them.\n\
                          \nUnless set, it is 8, or up to 4 times that for an actor with fewer than 4\
                          \ environments."
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 256
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.001
                        description: Adam's learning rate, for the policy, the critics and the temperature.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 10.0
                        description: A longer gradient of the policy is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetRate:
                        default: 0.005
                        description: The share of the way that the target critics move to the critics
                          at each update.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      temperature:
                        default: 0.2
                        description: Weight of the entropy bonus, at first or throughout.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      learnTemperature:
                        default: true
                        description: Adjust the temperature so that the policy keeps `targetEntropy`.
                        type: boolean
                      targetEntropy:
                        description: With actions from -1 to 1. The default is minus the number of action
                          elements.
                        type: number
                      capacity:
                        default: 1000000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 1000
                        description: Env steps, with uniformly random actions, before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      updatesPerStep:
                        default: 1.0
                        description: Updates per env step after that, held by making either side wait.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      subclass:
                        description: '`module:Class`, a subclass of this algorithm that changes its loss
                          or its network.'
                        maxLength: 256
                        pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                        type: string
                      parameters:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: Settings of your own, which that subclass reads.
                        type: object
                      hindsight:
                        description: Replays steps as if what their episode later achieved had been its
                          goal.
                        type: object
                        properties:
                          share:
                            default: 0.8
                            description: The share of each batch that gets such a goal.
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          reward:
                            description: '`module:function` in the place of the environment''s `compute_reward`.'
                            maxLength: 256
                            pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                            type: string
                  xqc:
                    description: 'XQC: SAC with normalised networks and a categorical critic, which needs
                      fewer steps.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    properties:
                      unrollLength:
                        description: "Steps that an actor takes in each environment before it sends them.\n\
                          \nUnless set, it is 8, or up to 4 times that for an actor with fewer than 4\
                          \ environments."
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 256
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.001
                        description: Adam's learning rate, for the policy, the critics and the temperature.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 10.0
                        description: A longer gradient of the policy is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetRate:
                        default: 0.01
                        description: The share of the way that the target critics move to the critics
                          at each update.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      temperature:
                        default: 0.01
                        description: Weight of the entropy bonus, at first or throughout.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      learnTemperature:
                        default: true
                        description: Adjust the temperature so that the policy keeps `targetEntropy`.
                        type: boolean
                      targetEntropy:
                        description: With actions from -1 to 1. The default is minus half the number of
                          action elements.
                        type: number
                      capacity:
                        default: 1000000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 2000
                        description: Env steps, with uniformly random actions, before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      updatesPerStep:
                        default: 1.0
                        description: Updates per env step after that, held by making either side wait.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      finalRateFactor:
                        default: 0.1
                        description: The learning rate falls evenly to this share of itself over the budget
                          in `stop`.
                        maximum: 1
                        minimum: 0
                        type: number
                      policyDelay:
                        default: 3
                        description: Updates of the critics for each one of the policy.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      criticSizes:
                        default:
                        - 256
                        - 256
                        description: The widths of each critic's layers. `model.hiddenSizes` has the policy's.
                        items:
                          maximum: 8192
                          minimum: 1
                          type: integer
                        maxItems: 16
                        minItems: 1
                        type: array
                      atoms:
                        default: 101
                        description: The number of values that a critic gives probabilities for.
                        maximum: 1001
                        minimum: 2
                        type: integer
                      hindsight:
                        description: Replays steps as if what their episode later achieved had been its
                          goal.
                        type: object
                        properties:
                          share:
                            default: 0.8
                            description: The share of each batch that gets such a goal.
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          reward:
                            description: '`module:function` in the place of the environment''s `compute_reward`.'
                            maxLength: 256
                            pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                            type: string
                  ddppo:
                    description: 'DDPPO: SAC''s networks, trained by back-propagating through a learned
                      world model.'
                    type: object
                    x-kubernetes-validations:
                    - message: learningStarts must not be above capacity
                      rule: self.learningStarts <= self.capacity
                    properties:
                      unrollLength:
                        description: "Steps that an actor takes in each environment before it sends them.\n\
                          \nUnless set, it is 8, or up to 4 times that for an actor with fewer than 4\
                          \ environments."
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 128
                        description: Replayed steps per update. An imagined rollout starts from each.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      noiseCorrelation:
                        description: In training, the correlation of a step's noise with that of the step
                          before.
                        exclusiveMaximum: true
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRate:
                        default: 0.001
                        description: Adam's learning rate, for the policy, the critics and the temperature.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      maxGradientNorm:
                        default: 10.0
                        description: A longer gradient of the policy is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      targetRate:
                        default: 0.005
                        description: The share of the way that the target critics move to the critics
                          at each update.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      temperature:
                        default: 0.2
                        description: Weight of the entropy bonus, at first or throughout.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      learnTemperature:
                        default: true
                        description: Adjust the temperature so that the policy keeps `targetEntropy`.
                        type: boolean
                      targetEntropy:
                        description: With actions from -1 to 1. The default is minus the number of action
                          elements.
                        type: number
                      capacity:
                        default: 1000000
                        description: Steps that the replay holds.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      learningStarts:
                        default: 1000
                        description: Env steps, with uniformly random actions, before the first update.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      updatesPerStep:
                        default: 1.0
                        description: Updates per env step after that, held by making either side wait.
                        exclusiveMinimum: true
                        maximum: 1000
                        minimum: 0
                        type: number
                      criticWarmupUpdates:
                        description: "Updates that train only the critic. The policy's learning rate then\
                          \ rises over as many.\n\nUnless set, there are some only if the policy starts\
                          \ from one of `bc` or `iql`."
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      horizon:
                        default: 3
                        description: Imagined steps in a rollout, at first.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      finalHorizon:
                        description: The horizon after `horizonSteps`. The default keeps it as it is.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      horizonSteps:
                        default: 100000
                        description: Env steps, from the first update, over which the horizon moves to
                          `finalHorizon`.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      traceDecay:
                        default: 0.8
                        description: The λ of λ-returns. Lower values trust the critics more, and the
                          model less.
                        maximum: 1
                        minimum: 0
                        type: number
                      rolloutRefitSteps:
                        default: 250
                        description: Env steps between refits of the rollout model.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      gradientRefitSteps:
                        default: 500
                        description: Env steps between refits of the gradient model.
                        maximum: 9007199254740992
                        minimum: 1
                        type: integer
                      worldModel:
                        default:
                          members: 5
                          elites: 3
                          width: 64
                          batchSize: 128
                          learningRate: 0.001
                          holdout: 0.1
                          patience: 5
                          maxEpochs: 50
                          gradientModel: true
                          derivativeWeight: 10.0
                          neighbours: 3
                          neighbourPool: 10000
                        description: The rollout model and the gradient model. Each is an ensemble with
                          these settings.
                        type: object
                        x-kubernetes-validations:
                        - message: elites must not be above members
                          rule: self.elites <= self.members
                        properties:
                          termination:
                            description: "Says which imagined steps end an episode: a MuJoCo task, `module:function`\
                              \ or `never`.\n\nAn environment that terminates needs it."
                            maxLength: 256
                            pattern: ^(ant|hopper|humanoid|invertedDoublePendulum|invertedPendulum|walker2d|never|[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                            type: string
                          members:
                            default: 5
                            description: Networks in an ensemble.
                            maximum: 256
                            minimum: 1
                            type: integer
                          elites:
                            default: 3
                            description: How many of them, the best on the holdout, imagine steps.
                            maximum: 256
                            minimum: 1
                            type: integer
                          width:
                            default: 64
                            description: Units in each of a member's four hidden layers.
                            maximum: 16384
                            minimum: 1
                            type: integer
                          batchSize:
                            default: 128
                            description: Transitions that each member takes per step of a fit.
                            maximum: 1048576
                            minimum: 1
                            type: integer
                          learningRate:
                            default: 0.001
                            description: Adam's learning rate.
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          holdout:
                            default: 0.1
                            description: The share of transitions that judge the members, and are never
                              trained on.
                            exclusiveMaximum: true
                            exclusiveMinimum: true
                            maximum: 1
                            minimum: 0
                            type: number
                          patience:
                            default: 5
                            description: A fit ends when no member has gained 1% on the holdout for this
                              many epochs.
                            maximum: 10000
                            minimum: 1
                            type: integer
                          maxEpochs:
                            default: 50
                            description: A fit ends after this many epochs in any case.
                            maximum: 9007199254740992
                            minimum: 1
                            type: integer
                          gradientModel:
                            default: true
                            description: If false, derivatives come from the rollout model too.
                            type: boolean
                          derivativeWeight:
                            default: 10.0
                            description: Weight of the gradient model's loss on its derivatives.
                            minimum: 0
                            type: number
                          neighbours:
                            default: 3
                            description: The nearest transitions that each derivative is held against.
                            maximum: 64
                            minimum: 1
                            type: integer
                          neighbourPool:
                            default: 10000
                            description: Neighbours are sought among this many transitions, drawn at each
                              fit.
                            maximum: 1000000
                            minimum: 1
                            type: integer
                  bc:
                    description: 'Behaviour cloning: the policy learns to take the logged actions.'
                    type: object
                    properties:
                      unrollLength:
                        default: 32
                        description: With an LSTM, the steps in a row that are drawn together. Otherwise
                          each is drawn alone.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 256
                        description: Steps drawn for each update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.001
                        description: Adam's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRateSchedule:
                        default: linear
                        description: '`linear` lowers the policy''s learning rate to zero over the budget
                          in `stop`.'
                        enum:
                        - linear
                        - constant
                        type: string
                      maxGradientNorm:
                        default: 10.0
                        description: A longer gradient of the policy is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      smoothing:
                        default: 0.05
                        description: "The label smoothing of a choice, or the least deviation of a continuous\
                          \ action.\n\nIt leaves the policy something to explore with, should it be trained\
                          \ further."
                        exclusiveMaximum: true
                        maximum: 1
                        minimum: 0
                        type: number
                  iql:
                    description: 'Implicit Q-learning: cloning that favours the logged actions which turned
                      out well.'
                    type: object
                    properties:
                      unrollLength:
                        default: 32
                        description: With an LSTM, the steps in a row that are drawn together. Otherwise
                          each is drawn alone.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 256
                        description: Steps drawn for each update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      learningRate:
                        default: 0.001
                        description: Adam's learning rate.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      learningRateSchedule:
                        default: linear
                        description: '`linear` lowers the policy''s learning rate to zero over the budget
                          in `stop`.'
                        enum:
                        - linear
                        - constant
                        type: string
                      maxGradientNorm:
                        default: 10.0
                        description: A longer gradient of the policy is scaled down to this norm.
                        exclusiveMinimum: true
                        minimum: 0
                        type: number
                      smoothing:
                        default: 0.05
                        description: "The label smoothing of a choice, or the least deviation of a continuous\
                          \ action.\n\nIt leaves the policy something to explore with, should it be trained\
                          \ further."
                        exclusiveMaximum: true
                        maximum: 1
                        minimum: 0
                        type: number
                      discount:
                        default: 0.99
                        description: Weight of a reward one step later.
                        maximum: 1
                        minimum: 0
                        type: number
                      expectile:
                        default: 0.7
                        description: A state's value is this expectile of its logged actions' values.
                          At 0.5 it is their mean.
                        exclusiveMaximum: true
                        maximum: 1
                        minimum: 0.5
                        type: number
                      inverseTemperature:
                        default: 1.0
                        description: The β of the weight exp(β × advantage). At 0, the policy is a clone.
                        minimum: 0
                        type: number
                      maxWeight:
                        default: 100.0
                        description: The limit of that weight.
                        minimum: 1
                        type: number
                      normalizeAdvantages:
                        default: true
                        description: Divide the advantages by their deviation in the batch, so that β
                          suits any reward's scale.
                        type: boolean
                      targetRate:
                        default: 0.02
                        description: The share of the way that the target critics move to the critics
                          at each update.
                        exclusiveMinimum: true
                        maximum: 1
                        minimum: 0
                        type: number
                  custom:
                    description: An algorithm of your own.
                    required:
                    - name
                    type: object
                    properties:
                      unrollLength:
                        default: 32
                        description: Steps that an actor takes in each environment before it sends them.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      batchSize:
                        default: 1024
                        description: Trained steps per update.
                        maximum: 16777216
                        minimum: 1
                        type: integer
                      name:
                        description: '`module:Class`, a subclass of `rljob.algorithms.Algorithm`.'
                        maxLength: 256
                        pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                        type: string
                      parameters:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        default: {}
                        description: Settings of your own, which the class reads.
                        type: object
              model:
                default: {}
                description: The network.
                type: object
                properties:
                  torso:
                    default: auto
                    description: '`auto`, `mlp`, `nature`, `impalaSmall`, `impalaLarge`, `minatar`, or
                      `module:Class`.'
                    maxLength: 256
                    pattern: ^(auto|mlp|nature|impalaSmall|impalaLarge|minatar|[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                    type: string
                  hiddenSizes:
                    description: Dense layers after the torso's parts are joined. The default follows
                      torso and algorithm.
                    items:
                      maximum: 65536
                      minimum: 1
                      type: integer
                    maxItems: 32
                    type: array
                  activation:
                    description: Of those dense layers. The default follows the torso and the algorithm.
                    enum:
                    - tanh
                    - relu
                    type: string
                  layerNorm:
                    description: Normalise the dense layer of each image network before its ReLU. It is
                      off unless set.
                    type: boolean
                  initialDeviation:
                    description: The noise that PPO, IMPALA and APPO start with in continuous actions,
                      which span -1 to 1.
                    maximum: 100
                    minimum: 1.0e-06
                    type: number
                  tanhMean:
                    description: "The mean of a continuous action passes through a tanh, as it always\
                      \ does in SAC.\n\nIt is off unless set, except that `bc` and `iql` use it where\
                      \ the actions have bounds."
                    type: boolean
                  centralCritic:
                    description: The critic of PPO, IMPALA or APPO also sees `env.state()`. The policy
                      does not.
                    type: boolean
                  criticOnly:
                    description: "Keys of a `Dict` observation that only the critic of PPO, IMPALA, APPO,\
                      \ SAC or XQC sees.\n\nThe saved policy does not need them."
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  agentId:
                    description: The network is told which of the policy's agents it acts for.
                    type: boolean
                  pointer:
                    description: "The `Discrete` action chooses one entity of the `Sequence` or `Graph`\
                      \ with this key.\n\nA nested key has dots, and `observation` stands for the whole\
                      \ observation."
                    maxLength: 256
                    minLength: 1
                    type: string
                  kwargs:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    default: {}
                    description: Keyword arguments of a torso of your own.
                    type: object
                  core:
                    description: The memory between the torso and the outputs. Without it, only R2D2 has
                      one.
                    type: object
                    properties:
                      type:
                        default: none
                        description: An `lstm` is also fed the previous action and reward.
                        enum:
                        - none
                        - lstm
                        type: string
                      size:
                        default: 256
                        description: Units of the LSTM.
                        maximum: 16384
                        minimum: 1
                        type: integer
              connectors:
                default: {}
                description: What stands between the environment and the network. The defaults follow
                  the spaces.
                type: object
                properties:
                  agent:
                    description: Applied in order to what the environment gives.
                    items:
                      required:
                      - name
                      type: object
                      properties:
                        name:
                          description: A built-in or registered connector, or `module:Class`.
                          maxLength: 256
                          minLength: 1
                          type: string
                        parameters:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          default: {}
                          description: The connector's settings.
                          type: object
                    maxItems: 32
                    type: array
                  action:
                    description: Applied in order to what the network gives.
                    items:
                      required:
                      - name
                      type: object
                      properties:
                        name:
                          description: A built-in or registered connector, or `module:Class`.
                          maxLength: 256
                          minLength: 1
                          type: string
                        parameters:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          default: {}
                          description: The connector's settings.
                          type: object
                    maxItems: 32
                    type: array
              policies:
                description: For many agents. Without it, all agents share one policy.
                items:
                  required:
                  - name
                  - agents
                  type: object
                  x-kubernetes-validations:
                  - message: initFrom brings its own model and connectors, so set neither beside it
                    rule: '!((has(self.initFrom)) && (has(self.model) || has(self.connectors)))'
                  - message: in initFrom, write another job as rljob://NAME or rljob://NAME/PATH, with
                      its name in lower case and no part of PATH that starts with a dot
                    rule: '!has(self.initFrom) || !self.initFrom.matches(''(?i)^rljob:'') || self.initFrom.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?$'')'
                  properties:
                    name:
                      description: The policy's name in results and metrics.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9][A-Za-z0-9_-]*)$
                      type: string
                    agents:
                      description: Agent ids, or patterns such as `adversary_*`. An agent takes the first
                        policy that fits.
                      items:
                        maxLength: 256
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    model:
                      description: Takes the place of `spec.model` for this policy.
                      type: object
                      properties:
                        torso:
                          default: auto
                          description: '`auto`, `mlp`, `nature`, `impalaSmall`, `impalaLarge`, `minatar`,
                            or `module:Class`.'
                          maxLength: 256
                          pattern: ^(auto|mlp|nature|impalaSmall|impalaLarge|minatar|[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                          type: string
                        hiddenSizes:
                          description: Dense layers after the torso's parts are joined. The default follows
                            torso and algorithm.
                          items:
                            maximum: 65536
                            minimum: 1
                            type: integer
                          maxItems: 32
                          type: array
                        activation:
                          description: Of those dense layers. The default follows the torso and the algorithm.
                          enum:
                          - tanh
                          - relu
                          type: string
                        layerNorm:
                          description: Normalise the dense layer of each image network before its ReLU.
                            It is off unless set.
                          type: boolean
                        initialDeviation:
                          description: The noise that PPO, IMPALA and APPO start with in continuous actions,
                            which span -1 to 1.
                          maximum: 100
                          minimum: 1.0e-06
                          type: number
                        tanhMean:
                          description: "The mean of a continuous action passes through a tanh, as it always\
                            \ does in SAC.\n\nIt is off unless set, except that `bc` and `iql` use it\
                            \ where the actions have bounds."
                          type: boolean
                        centralCritic:
                          description: The critic of PPO, IMPALA or APPO also sees `env.state()`. The
                            policy does not.
                          type: boolean
                        criticOnly:
                          description: "Keys of a `Dict` observation that only the critic of PPO, IMPALA,\
                            \ APPO, SAC or XQC sees.\n\nThe saved policy does not need them."
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        agentId:
                          description: The network is told which of the policy's agents it acts for.
                          type: boolean
                        pointer:
                          description: "The `Discrete` action chooses one entity of the `Sequence` or\
                            \ `Graph` with this key.\n\nA nested key has dots, and `observation` stands\
                            \ for the whole observation."
                          maxLength: 256
                          minLength: 1
                          type: string
                        kwargs:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          default: {}
                          description: Keyword arguments of a torso of your own.
                          type: object
                        core:
                          description: The memory between the torso and the outputs. Without it, only
                            R2D2 has one.
                          type: object
                          properties:
                            type:
                              default: none
                              description: An `lstm` is also fed the previous action and reward.
                              enum:
                              - none
                              - lstm
                              type: string
                            size:
                              default: 256
                              description: Units of the LSTM.
                              maximum: 16384
                              minimum: 1
                              type: integer
                    connectors:
                      description: Takes the place of `spec.connectors` for this policy.
                      type: object
                      properties:
                        agent:
                          description: Applied in order to what the environment gives.
                          items:
                            required:
                            - name
                            type: object
                            properties:
                              name:
                                description: A built-in or registered connector, or `module:Class`.
                                maxLength: 256
                                minLength: 1
                                type: string
                              parameters:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                default: {}
                                description: The connector's settings.
                                type: object
                          maxItems: 32
                          type: array
                        action:
                          description: Applied in order to what the network gives.
                          items:
                            required:
                            - name
                            type: object
                            properties:
                              name:
                                description: A built-in or registered connector, or `module:Class`.
                                maxLength: 256
                                minLength: 1
                                type: string
                              parameters:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                default: {}
                                description: The connector's settings.
                                type: object
                          maxItems: 32
                          type: array
                    initFrom:
                      description: An earlier run, or `rljob://NAME`, whose policy gives the model, connectors
                        and weights.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    frozen:
                      default: false
                      description: A frozen policy acts and is not trained.
                      type: boolean
                maxItems: 32
                minItems: 1
                type: array
              selfPlay:
                description: The policy takes one seat of each game, and an opponent that is drawn takes
                  all others.
                type: object
                x-kubernetes-validations:
                - message: each of opponents needs a name of its own
                  rule: '!has(self.opponents) || self.opponents.all(a, self.opponents.exists_one(b, a.name
                    == b.name))'
                - message: the shares of opponents must not add up to more than 1
                  rule: '!has(self.opponents) || self.opponents.map(o, has(o.share) ? double(o.share)
                    : 0.0).sum() <= 1.000001'
                properties:
                  poolSize:
                    default: 20
                    description: The most snapshots of the policy that are kept. They stay spread over
                      the whole run.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  snapshotEnvSteps:
                    default: 10000
                    description: Env steps between snapshots.
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  currentShare:
                    default: 0.25
                    description: Of the games that no opponent's `share` takes, those against the policy
                      as it is now.
                    maximum: 1
                    minimum: 0
                    type: number
                  opponents:
                    description: Those that win rates are measured against. The default is one named `random`.
                    items:
                      description: An opponent that never changes. With neither `function` nor `run`,
                        it plays at random.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set at most one of function and run
                        rule: '!((has(self.function)) && (has(self.run)))'
                      - message: in run, write another job as rljob://NAME or rljob://NAME/PATH, with
                          its name in lower case and no part of PATH that starts with a dot
                        rule: '!has(self.run) || !self.run.matches(''(?i)^rljob:'') || self.run.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?$'')'
                      properties:
                        name:
                          description: Its name in results and metrics.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9][A-Za-z0-9_-]*)$
                          type: string
                        function:
                          description: '`module:function` that takes an observation and returns an action.'
                          maxLength: 256
                          pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                          type: string
                        run:
                          description: An earlier run's folder, as a path, an fsspec URI or `rljob://NAME`,
                            whose policy plays.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        share:
                          description: Its share of the training games. Unless set, it is drawn as a snapshot
                            in the pool is.
                          maximum: 1
                          minimum: 0
                          type: number
                    maxItems: 32
                    minItems: 1
                    type: array
              actors:
                default: {}
                description: The processes or pods that step environments.
                type: object
                properties:
                  device:
                    default: auto
                    description: Where the network runs. `auto` takes a GPU if there is one and the network
                      gains from it.
                    enum:
                    - auto
                    - cpu
                    - cuda
                    type: string
                  resources:
                    description: The container's requests and limits. Cluster only.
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
                    description: A partial pod template, merged over the operator's. Cluster only.
                    type: object
                  replicas:
                    default: 1
                    description: "How many actors there are, or where `autoscale` starts. `kubectl scale`\
                      \ sets this.\n\nWith `groups`, it is the size of each group that does not set its\
                      \ own."
                    maximum: 10000
                    minimum: 0
                    type: integer
                  autoscale:
                    description: Lets the operator find the fewest actors that keep the learner busy.
                      Cluster only.
                    required:
                    - maxReplicas
                    type: object
                    x-kubernetes-validations:
                    - message: minReplicas must not be above maxReplicas
                      rule: self.minReplicas <= self.maxReplicas
                    properties:
                      minReplicas:
                        default: 1
                        description: The fewest actors.
                        maximum: 10000
                        minimum: 1
                        type: integer
                      maxReplicas:
                        description: The most actors.
                        maximum: 10000
                        minimum: 1
                        type: integer
                  groups:
                    description: Divides all the actors into groups, whose returns are also reported apart.
                    items:
                      description: Actors with the same pods and the same environment.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: a group reports the job's infoMetrics, so list them in spec.environment
                        rule: '!has(self.environment) || !has(self.environment.infoMetrics)'
                      properties:
                        name:
                          description: The group's name in results and metrics, and at the end of its
                            Deployment's name.
                          maxLength: 40
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                        replicas:
                          description: How many actors it has. Unless set, it follows `actors.replicas`
                            and `actors.autoscale`.
                          maximum: 10000
                          minimum: 0
                          type: integer
                        environment:
                          description: Takes the place of the same fields of `spec.environment`, except
                            that `kwargs` are merged.
                          type: object
                          x-kubernetes-validations:
                          - message: set at most one of id, factory, command and address
                            rule: '!(((((((has(self.id)) && (has(self.factory))) || ((has(self.id)) &&
                              (has(self.command)))) || ((has(self.id)) && (has(self.address)))) || ((has(self.factory))
                              && (has(self.command)))) || ((has(self.factory)) && (has(self.address))))
                              || ((has(self.command)) && (has(self.address))))'
                          properties:
                            id:
                              description: A Gymnasium id, of an environment with the same spaces.
                              maxLength: 256
                              minLength: 1
                              type: string
                            factory:
                              description: '`module:function` that returns such an environment.'
                              maxLength: 256
                              pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                              type: string
                            command:
                              description: A program that simulates such an environment, and its arguments.
                              items:
                                maxLength: 4096
                                type: string
                              maxItems: 256
                              minItems: 1
                              type: array
                            address:
                              description: '`HOST:PORT` of a dm_env_rpc server that has such an environment.'
                              maxLength: 512
                              pattern: ^([^\s/]+:[0-9]{1,5})$
                              type: string
                            kwargs:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              default: {}
                              description: Keyword arguments of the environment, merged key by key at
                                every depth.
                              type: object
                            wrappers:
                              description: Wrappers around each environment, innermost first.
                              items:
                                required:
                                - name
                                type: object
                                properties:
                                  name:
                                    description: '`module:Class` or `module:function`, called with the
                                      environment and `kwargs`.'
                                    maxLength: 256
                                    pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                                    type: string
                                  kwargs:
                                    additionalProperties:
                                      x-kubernetes-preserve-unknown-fields: true
                                    default: {}
                                    description: Keyword arguments of the wrapper.
                                    type: object
                              maxItems: 32
                              type: array
                            infoMetrics:
                              description: Keys of `info` to report.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 32
                              type: array
                            vectorization:
                              description: Whether to take the environment's own vector form.
                              enum:
                              - auto
                              - plain
                              type: string
                        resources:
                          description: Takes the place of `actors.resources`. Cluster only.
                          type: object
                          x-kubernetes-validations:
                          - message: requests takes cpu, memory, ephemeral-storage, hugepages-SIZE and
                              DOMAIN/NAME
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
                              description: 'What the scheduler sets aside, such as `{cpu: 500m, memory:
                                1Gi}`.'
                              maxProperties: 32
                              type: object
                            limits:
                              additionalProperties:
                                maxLength: 32
                                minimum: 0
                                pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                x-kubernetes-int-or-string: true
                              description: 'The most that the container may use, such as `{nvidia.com/gpu:
                                1}`.'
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
                          description: A partial pod template, merged over `actors.template`. Cluster
                            only.
                          type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                  envsPerActor:
                    description: Environments that each actor steps at once. The default follows the algorithm.
                    maximum: 65536
                    minimum: 1
                    type: integer
                  inference:
                    default: local
                    description: With `central`, actors hold no network, and the learner chooses their
                      actions in batches.
                    enum:
                    - local
                    - central
                    type: string
                  workers:
                    description: "Each environment has a process of its own, and steps at its own pace.\n\
                      \nUnless set, it does if its steps are slow or mostly wait, or if its factory takes\
                      \ `index`."
                    type: boolean
                  stepTimeoutSeconds:
                    default: 300.0
                    description: "A simulator that is silent for this long is restarted: alone if it has\
                      \ a worker, and\notherwise with its actor."
                    exclusiveMinimum: true
                    minimum: 0
                    type: number
                  stragglerSeconds:
                    description: "A round of PPO goes on without the remaining actors when no unroll has\
                      \ come for this long.\n\nUnless set, it is the time that the round's first unroll\
                      \ took, and at least 10, and the round\nalso waits for as long as the simulators\
                      \ of a remaining actor keep answering."
                    exclusiveMinimum: true
                    minimum: 0
                    type: number
              learner:
                default: {}
                description: The processes or pods that train.
                type: object
                properties:
                  device:
                    default: auto
                    description: Where the network runs. `auto` takes a GPU if there is one and the network
                      gains from it.
                    enum:
                    - auto
                    - cpu
                    - cuda
                    type: string
                  resources:
                    description: The container's requests and limits. Cluster only.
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
                    description: A partial pod template, merged over the operator's. Cluster only.
                    type: object
                  replicas:
                    default: 1
                    description: How many learners share each update. Each is fed by its share of the
                      actors.
                    maximum: 64
                    minimum: 1
                    type: integer
                  queueSize:
                    description: The most unrolls being collected or waiting at once. The default is what
                      memory allows.
                    maximum: 100000
                    minimum: 1
                    type: integer
                  maxWeightsAge:
                    description: Weights this many updates old are replaced, however costly to send. It
                      is 32 unless set.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  updateTimeoutSeconds:
                    description: A learner that is stuck for this long prints its stack and crashes. It
                      is 900 unless set.
                    exclusiveMinimum: true
                    minimum: 0
                    type: number
                  cudaGraphs:
                    description: '`false` runs updates and acting on a GPU eagerly, and not as CUDA graphs.'
                    type: boolean
                  compile:
                    description: '`false` runs updates and acting as plain Python, on actors too, and
                      compiles nothing.'
                    type: boolean
                  precision:
                    default: auto
                    description: "`auto` runs image networks and XQC's critics in bfloat16 where there\
                      \ is hardware for it.\n\n`bfloat16` demands it for the learner's whole torso."
                    enum:
                    - auto
                    - float32
                    - bfloat16
                    type: string
              evaluation:
                description: Plays one fixed set of weights from time to time, and keeps the best policy.
                type: object
                x-kubernetes-validations:
                - message: minimize needs a metric
                  rule: (!((has(self.minimize)) && (self.minimize == true)) || (has(self.metric)))
                properties:
                  episodes:
                    default: 10
                    description: Episodes in one evaluation, and the fewest in a test of the saved policy.
                    maximum: 10000
                    minimum: 1
                    type: integer
                  intervalEnvSteps:
                    default: 20000
                    description: Env steps between evaluations.
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  maxEpisodeSteps:
                    default: 100000
                    description: An episode that is still going after this many steps counts with what
                      it has earned.
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  explore:
                    description: "Whether evaluations and the saved policy draw their actions, or take\
                      \ the best ones.\n\nUnless set, they take the best, and the saved policy draws if\
                      \ a test shows that it must."
                    type: boolean
                  environment:
                    description: Takes the place of the same fields of `spec.environment`, except that
                      `kwargs` are merged.
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of id, factory, command and address
                      rule: '!(((((((has(self.id)) && (has(self.factory))) || ((has(self.id)) && (has(self.command))))
                        || ((has(self.id)) && (has(self.address)))) || ((has(self.factory)) && (has(self.command))))
                        || ((has(self.factory)) && (has(self.address)))) || ((has(self.command)) && (has(self.address))))'
                    properties:
                      id:
                        description: A Gymnasium id, of an environment with the same spaces.
                        maxLength: 256
                        minLength: 1
                        type: string
                      factory:
                        description: '`module:function` that returns such an environment.'
                        maxLength: 256
                        pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                        type: string
                      command:
                        description: A program that simulates such an environment, and its arguments.
                        items:
                          maxLength: 4096
                          type: string
                        maxItems: 256
                        minItems: 1
                        type: array
                      address:
                        description: '`HOST:PORT` of a dm_env_rpc server that has such an environment.'
                        maxLength: 512
                        pattern: ^([^\s/]+:[0-9]{1,5})$
                        type: string
                      kwargs:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        default: {}
                        description: Keyword arguments of the environment, merged key by key at every
                          depth.
                        type: object
                      wrappers:
                        description: Wrappers around each environment, innermost first.
                        items:
                          required:
                          - name
                          type: object
                          properties:
                            name:
                              description: '`module:Class` or `module:function`, called with the environment
                                and `kwargs`.'
                              maxLength: 256
                              pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                              type: string
                            kwargs:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              default: {}
                              description: Keyword arguments of the wrapper.
                              type: object
                        maxItems: 32
                        type: array
                      infoMetrics:
                        description: Keys of `info` to report.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                      vectorization:
                        description: Whether to take the environment's own vector form.
                        enum:
                        - auto
                        - plain
                        type: string
                  metric:
                    description: "One of `infoMetrics`, whose mean picks the best policy in place of the\
                      \ return.\n\nWith `selfPlay`, it may also be `rating`, `win_rate/OPPONENT` or `loss_rate/OPPONENT`."
                    maxLength: 256
                    minLength: 1
                    type: string
                  minimize:
                    description: The lowest `metric` is the best, and not the highest. It is the default
                      for a loss rate.
                    type: boolean
                  record:
                    description: Keep a video, and traces of the best and the worst episode, for about
                      ten evaluations.
                    type: boolean
              constraints:
                description: Limits that PPO or APPO must keep. The saved policy is the best that keeps
                  them.
                items:
                  description: A limit on the mean, over episodes, of something that the environment reports
                    in `info`.
                  required:
                  - metric
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of max, min
                    rule: '[has(self.max), has(self.min)].filter(x, x).size() == 1'
                  properties:
                    metric:
                      description: 'As in `infoMetrics`, to which it is added: a key at an episode''s
                        end, or `sum(KEY)`.'
                      maxLength: 256
                      minLength: 1
                      type: string
                    max:
                      description: The most that it may be.
                      type: number
                    min:
                      description: The least that it may be.
                      type: number
                    rate:
                      default: 0.03
                      description: How fast its multiplier moves in each round. Lower it if the metric
                        swings.
                      exclusiveMinimum: true
                      maximum: 1
                      minimum: 0
                      type: number
                maxItems: 8
                minItems: 1
                type: array
              schedules:
                description: Settings and attributes of the environments that change during the run.
                items:
                  description: A number that changes with the env steps.
                  required:
                  - target
                  - points
                  type: object
                  x-kubernetes-validations:
                  - message: points are [envSteps, value], in rising order of envSteps from 0 on
                    rule: self.points.all(p, size(p) == 2 && p[0] >= 0.0) && self.points.map(p, p[0]).isSorted()
                  properties:
                    target:
                      description: A setting of the algorithm, or an attribute of each training environment.
                      maxLength: 128
                      pattern: ^((algorithm|environment)\.[A-Za-z_][A-Za-z0-9_]*)$
                      type: string
                    points:
                      description: Pairs of env steps and a value. The first value holds before them,
                        and the last after.
                      items:
                        items:
                          type: number
                        maxItems: 2
                        minItems: 2
                        type: array
                      maxItems: 256
                      minItems: 1
                      type: array
                    shape:
                      default: linear
                      description: How the value moves from one point to the next.
                      enum:
                      - linear
                      - cosine
                      - step
                      type: string
                maxItems: 32
                type: array
              callbacks:
                description: Your own code, which the learner calls in this order.
                items:
                  required:
                  - name
                  type: object
                  properties:
                    name:
                      description: '`module:Class`, a subclass of `rljob.Callback`.'
                      maxLength: 256
                      pattern: ^([A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*)$
                      type: string
                    kwargs:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      default: {}
                      description: Keyword arguments of the class.
                      type: object
                maxItems: 32
                type: array
              tracking:
                description: Sends the settings, the metrics and the final policy to experiment trackers.
                type: object
                x-kubernetes-validations:
                - message: set mlflow, wandb or both
                  rule: (has(self.mlflow) || has(self.wandb))
                properties:
                  mlflow:
                    description: Needs the extra `mlflow`.
                    type: object
                    properties:
                      uri:
                        default: ""
                        description: The tracking server. If it is empty, `MLFLOW_TRACKING_URI` names
                          it.
                        maxLength: 1024
                        pattern: ^(|databricks(://[!-~]+)?|(https?|sqlite|file)://[!-.0-?A-~]*(/[!-~]*)?)$
                        type: string
                      experiment:
                        default: ""
                        description: It is made if it is missing. If it is empty, it has the name of the
                          job or of its sweep.
                        maxLength: 256
                        type: string
                  wandb:
                    description: Needs the extra `wandb`.
                    type: object
                    properties:
                      project:
                        default: ""
                        description: If it is empty, it has the name of the job or of its sweep.
                        maxLength: 128
                        pattern: ^([^/\\#?%:]*)$
                        type: string
                      entity:
                        description: The team or user. The default is that of the API key.
                        maxLength: 256
                        minLength: 1
                        type: string
                  secretName:
                    description: A Secret of variables for the learner, such as `WANDB_API_KEY`. Cluster
                      only.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
              stop:
                description: When training ends.
                type: object
                x-kubernetes-validations:
                - message: 'set a budget: envSteps, updates or seconds'
                  rule: (has(self.envSteps) || has(self.updates) || has(self.seconds))
                - message: totalEnvSteps needs envSteps, and must not be below it
                  rule: '!has(self.totalEnvSteps) || has(self.envSteps) && self.envSteps <= self.totalEnvSteps'
                properties:
                  envSteps:
                    description: The budget in env steps.
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  totalEnvSteps:
                    description: "Makes the run a stage of a longer one, which has this many env steps\
                      \ in all.\n\nRates that move over the budget then move over these, and the saved\
                      \ policy is the latest."
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  updates:
                    description: The budget in updates.
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  seconds:
                    description: The budget in seconds of training.
                    exclusiveMinimum: true
                    minimum: 0
                    type: number
                  meanReturn:
                    description: The target, which a test of the saved policy must confirm, or the job
                      has failed.
                    type: number
                  rating:
                    description: With `selfPlay`, a target for the rating. Every target that is set must
                      be reached.
                    type: number
                  winRates:
                    additionalProperties:
                      maximum: 1
                      minimum: 0
                      type: number
                    description: With `selfPlay`, targets for the share of games that are won, by the
                      opponent's name.
                    maxProperties: 32
                    type: object
                  window:
                    default: 100
                    description: The latest training episodes that are averaged. A full window at the
                      target starts a test.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  policy:
                    description: The policy whose return counts. The default is the first that is not
                      frozen.
                    maxLength: 63
                    pattern: ^([A-Za-z0-9][A-Za-z0-9_-]*)$
                    type: string
              checkpoint:
                default:
                  intervalSeconds: 60.0
                  keep: 3
                description: What a run saves in order to carry on, and what it starts from.
                type: object
                x-kubernetes-validations:
                - message: set at most one of initFrom and resumeFrom
                  rule: '!((has(self.initFrom)) && (has(self.resumeFrom)))'
                - message: in initFrom, write another job as rljob://NAME or rljob://NAME/PATH, with its
                    name in lower case and no part of PATH that starts with a dot
                  rule: '!has(self.initFrom) || !self.initFrom.matches(''(?i)^rljob:'') || self.initFrom.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?$'')'
                - message: in resumeFrom, write another job as rljob://NAME or rljob://NAME/PATH, with
                    its name in lower case and no part of PATH that starts with a dot
                  rule: '!has(self.resumeFrom) || !self.resumeFrom.matches(''(?i)^rljob:'') || self.resumeFrom.matches(''^rljob://([a-z]([-a-z0-9]{0,38}[a-z0-9])?)(/[^/.][^/]*)*/?$'')'
                properties:
                  intervalSeconds:
                    default: 60.0
                    description: Seconds between checkpoints. One is also written when the learner is
                      told to stop.
                    exclusiveMinimum: true
                    minimum: 0
                    type: number
                  keep:
                    default: 3
                    description: How many of the latest checkpoints are kept.
                    maximum: 10000
                    minimum: 1
                    type: integer
                  snapshots:
                    description: The most policies of earlier steps that are kept. Unless set, it is 10,
                      within 128 MiB.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  snapshotEnvSteps:
                    description: "Env steps between them, which double when there would be too many.\n\
                      \nUnless set, it is the interval of `evaluation`, or else 10,000."
                    maximum: 9007199254740992
                    minimum: 1
                    type: integer
                  initFrom:
                    description: "An earlier run's folder or one of its snapshots, as a path, an fsspec\
                      \ URI or `rljob://NAME`.\n\nOnly its weights are taken. A run of `bc` or `iql` also\
                      \ gives its model and connectors."
                    maxLength: 4096
                    minLength: 1
                    type: string
                  resumeFrom:
                    description: An earlier run's folder, as a path, an fsspec URI or `rljob://NAME`,
                      to carry on from.
                    maxLength: 4096
                    minLength: 1
                    type: string
              storage:
                default:
                  retain: true
                description: The volume or the bucket that holds the run folder. Cluster only.
                type: object
                x-kubernetes-validations:
                - message: claimName names a claim that exists, so set neither size nor storageClassName
                  rule: '!((has(self.claimName)) && (has(self.size) || has(self.storageClassName)))'
                - message: uri needs no claim, so set none of claimName, size, storageClassName and retain
                  rule: (!(has(self.uri)) || (((has(self.retain)) && (self.retain == true)) && !(has(self.claimName)
                    || has(self.size) || has(self.storageClassName))))
                properties:
                  uri:
                    description: An fsspec URI, such as `s3://bucket/runs`, below which the run folder
                      is made.
                    maxLength: 1024
                    pattern: ^([a-z][-a-z0-9+.:]*://[!-~]+)$
                    type: string
                  secretName:
                    description: A Secret whose keys become the learner's environment, such as `AWS_ACCESS_KEY_ID`.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  claimName:
                    description: A PersistentVolumeClaim of your own. Without it or `uri`, the operator
                      makes one.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  size:
                    description: "Size of the claim that the operator makes.\n\nUnless set, it is 1Gi.\
                      \ An algorithm with a replay adds each learner's memory limit, or without\none 8\
                      \ KiB for each step of `capacity`."
                    maxLength: 32
                    pattern: ^([1-9][0-9]*(\.[0-9]+)?[MGTP]i?)$
                    type: string
                  storageClassName:
                    description: Storage class of the claim that the operator makes.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  retain:
                    default: true
                    description: Keep the claim that the operator made when the RLJob is deleted.
                    type: boolean
              seed:
                default: 0
                description: Seeds the network, the environments and exploration.
                maximum: 9007199254740992
                minimum: 0
                type: integer
              image:
                description: The image of the actors and the learner. The default is the chart's. Cluster
                  only.
                maxLength: 512
                pattern: ^([!-~]+)$
                type: string
              code:
                description: "Files to put on every pod's path, and packages to install there.\n\nA local\
                  \ run takes its files from the current folder, and only checks `requirements`."
                type: object
                x-kubernetes-validations:
                - message: set configMap, uri or requirements
                  rule: (has(self.configMap) || has(self.uri) || has(self.upload) || has(self.requirements))
                - message: set at most one of configMap, uri and upload
                  rule: '!(((has(self.configMap)) && (has(self.uri) || has(self.upload))) || ((has(self.uri))
                    && (has(self.upload))))'
                - message: archive needs a configMap
                  rule: (!(has(self.archive)) || (has(self.configMap)))
                - message: sha256 needs a uri
                  rule: (!has(self.sha256) || (has(self.uri)))
                properties:
                  configMap:
                    description: A ConfigMap in the job's namespace, with one file for each key. Later
                      edits are not seen.
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                  archive:
                    description: A key of `configMap` that holds a zip or tar archive, which is used in
                      its place.
                    maxLength: 253
                    pattern: ^([-._a-zA-Z0-9]+)$
                    type: string
                  uri:
                    description: A zip or tar archive of up to 100 MiB, at an `https://` address or any
                      fsspec URI.
                    maxLength: 1024
                    pattern: ^([a-z][-a-z0-9+.:]*://[!-~]+)$
                    type: string
                  sha256:
                    description: The archive at `uri` is refused unless it has this checksum.
                    maxLength: 64
                    pattern: ^([0-9a-f]{64})$
                    type: string
                  upload:
                    description: The checksum of an archive that `rljob submit --code` sends to the run's
                      folder.
                    maxLength: 64
                    pattern: ^([0-9a-f]{64})$
                    type: string
                  requirements:
                    description: Packages for pip to install, such as `simpy==4.1.1` or `rljob[mujoco]`.
                    items:
                      maxLength: 512
                      pattern: ^([A-Za-z0-9]([-._A-Za-z0-9]*[A-Za-z0-9])?( *\[[-._A-Za-z0-9, ]*\])?( *(===?|[~!<>]=|[<>])
                        *[0-9][-+.!*A-Za-z0-9]*( *, *(===?|[~!<>]=|[<>]) *[0-9][-+.!*A-Za-z0-9]*)*| *@
                        *https?://[!-?A-~]+)?( *;[ -~]+)?)$
                      type: string
                    maxItems: 100
                    minItems: 1
                    type: array
              suspend:
                default: false
                description: Write a checkpoint and free every pod, until this is false again. Cluster
                  only.
                type: boolean
              backoffLimit:
                default: 3
                description: Crashes of the learner that are retried. Disruptions are not counted. Cluster
                  only.
                maximum: 2147483647
                minimum: 0
                type: integer
              activeDeadlineSeconds:
                description: Fail the job after this long, less the time that it was suspended or queued.
                  Cluster only.
                maximum: 2147483647
                minimum: 1
                type: integer
              ttlSecondsAfterFinished:
                description: Delete the RLJob this long after it has finished. Cluster only.
                maximum: 2147483647
                minimum: 0
                type: integer
          status:
            description: What the operator has seen of the job.
            type: object
            properties:
              phase:
                description: '`Succeeded` and `Failed` last until an edit makes the job go on.'
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
                type: string
              reason:
                description: The cause of the phase, or of a pod that cannot start, in one word.
                type: string
              message:
                description: The cause in full, with the traceback of an exception in your code.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              conditions:
                description: Standard conditions, for `kubectl wait`.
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
              progress:
                description: 'The learner''s metrics: live while it runs, and for the whole run once it
                  has ended.'
                required:
                - envSteps
                - updates
                - envStepsPerSecond
                - updatesPerSecond
                type: object
                properties:
                  envSteps:
                    description: Agent decisions that reached the learner.
                    type: integer
                  updates:
                    description: Steps of the optimiser.
                    type: integer
                  envStepsPerSecond:
                    description: The rate of `envSteps`.
                    type: number
                  updatesPerSecond:
                    description: The rate of `updates`.
                    type: number
                  bottleneck:
                    description: 'The side that the other waits for: `actors` or `learner`.'
                    type: string
                  meanReturn:
                    description: "That of the last evaluation, or without any, of the latest training\
                      \ episodes.\n\nOnce there are `testEpisodes`, it is what the saved policy earned\
                      \ in them."
                    type: number
                  interval:
                    description: The 95% confidence interval of `meanReturn` in the test.
                    items:
                      type: number
                    type: array
                  testEpisodes:
                    description: The new episodes in which the saved policy was tested, once the job has
                      ended.
                    type: integer
                  metric:
                    description: '`spec.evaluation.metric` in the test of the saved policy.'
                    required:
                    - name
                    - minimize
                    - mean
                    type: object
                    properties:
                      name:
                        description: As in the spec.
                        type: string
                      minimize:
                        description: Less is better.
                        type: boolean
                      mean:
                        description: Over the test's episodes.
                        type: number
                      interval:
                        description: The 95% confidence interval of the mean.
                        items:
                          type: number
                        type: array
                  rating:
                    description: In self-play, how far the policy stands above its first snapshot, on
                      Elo's scale.
                    type: number
                  winRates:
                    additionalProperties:
                      type: number
                    description: In self-play, the share of games won against each fixed opponent.
                    type: object
                  groups:
                    additionalProperties:
                      required:
                      - envSteps
                      type: object
                      properties:
                        envSteps:
                          description: Those that the group's actors have sent.
                          type: integer
                        meanReturn:
                          description: As the job's, but in the group's environment alone.
                          type: number
                        interval:
                          description: The 95% confidence interval of `meanReturn` in the test.
                          items:
                            type: number
                          type: array
                    description: By the name of each group of actors.
                    type: object
              cost:
                description: What the job's processes have held, over all its restarts, and how much of
                  it was idle.
                type: object
                properties:
                  cpuHours:
                    default: 0
                    description: Cores, times the hours for which they were held.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  cpuIdleShare:
                    description: The share of `cpuHours` in which no process ran.
                    maximum: 1
                    minimum: 0
                    type: number
                  gpuHours:
                    default: 0
                    description: GPUs, times the hours for which they were held.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  gpuIdleShare:
                    description: The share of `gpuHours` in which the holder had no work for its GPU.
                    maximum: 1
                    minimum: 0
                    type: number
                  memoryGibHours:
                    default: 0
                    description: GiB of memory, times the hours for which they were held.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  memoryIdleShare:
                    description: The share of `memoryGibHours` that no process occupied.
                    maximum: 1
                    minimum: 0
                    type: number
                  peakMemoryGib:
                    default: 0
                    description: The most that one learner or one actor was seen to occupy.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  learners:
                    description: The learners' part.
                    type: object
                    properties:
                      cpuHours:
                        default: 0
                        description: Cores, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      cpuIdleShare:
                        description: The share of `cpuHours` in which no process ran.
                        maximum: 1
                        minimum: 0
                        type: number
                      gpuHours:
                        default: 0
                        description: GPUs, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      gpuIdleShare:
                        description: The share of `gpuHours` in which the holder had no work for its GPU.
                        maximum: 1
                        minimum: 0
                        type: number
                      memoryGibHours:
                        default: 0
                        description: GiB of memory, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      memoryIdleShare:
                        description: The share of `memoryGibHours` that no process occupied.
                        maximum: 1
                        minimum: 0
                        type: number
                      peakMemoryGib:
                        default: 0
                        description: The most that one learner or one actor was seen to occupy.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                  actors:
                    description: The actors' part. In a single process, it is counted with the learner's.
                    type: object
                    properties:
                      cpuHours:
                        default: 0
                        description: Cores, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      cpuIdleShare:
                        description: The share of `cpuHours` in which no process ran.
                        maximum: 1
                        minimum: 0
                        type: number
                      gpuHours:
                        default: 0
                        description: GPUs, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      gpuIdleShare:
                        description: The share of `gpuHours` in which the holder had no work for its GPU.
                        maximum: 1
                        minimum: 0
                        type: number
                      memoryGibHours:
                        default: 0
                        description: GiB of memory, times the hours for which they were held.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
                      memoryIdleShare:
                        description: The share of `memoryGibHours` that no process occupied.
                        maximum: 1
                        minimum: 0
                        type: number
                      peakMemoryGib:
                        default: 0
                        description: The most that one learner or one actor was seen to occupy.
                        maximum: 1000000000000.0
                        minimum: 0
                        type: number
              actors:
                description: The actor pods.
                required:
                - replicas
                - desired
                - selector
                type: object
                properties:
                  replicas:
                    description: 'Actors that are ready: they have made a simulator, and answer their
                      probes.'
                    type: integer
                  desired:
                    description: Actors that should be running.
                    type: integer
                  selector:
                    description: The label selector of the actor pods.
                    type: string
                  groups:
                    additionalProperties:
                      required:
                      - replicas
                      - desired
                      type: object
                      properties:
                        replicas:
                          description: The group's actors that are ready.
                          type: integer
                        desired:
                          description: Those that should be running.
                          type: integer
                    description: By the name of each group of actors.
                    type: object
              actorCrashes:
                description: What tells a simulator that never works from one that sometimes fails.
                required:
                - sinceLastStep
                - lastTime
                type: object
                properties:
                  sinceLastStep:
                    description: Times that every actor has crashed since a step last arrived.
                    type: integer
                  lastTime:
                    description: The latest crash that has been accounted for.
                    format: date-time
                    type: string
              autoscaler:
                description: The search for the number of actors.
                required:
                - replicas
                - message
                - lastScaleTime
                - initialReplicas
                type: object
                properties:
                  replicas:
                    description: The number that it has chosen.
                    type: integer
                  message:
                    description: Why.
                    type: string
                  lastScaleTime:
                    description: When.
                    format: date-time
                    type: string
                  initialReplicas:
                    description: The `spec.actors.replicas` that it started from.
                    type: integer
                  baseline:
                    description: What the last change is judged against.
                    required:
                    - replicas
                    - envStepsPerSecond
                    type: object
                    properties:
                      replicas:
                        description: Actors before the change.
                        type: integer
                      envStepsPerSecond:
                        description: The job's speed with them.
                        type: number
                  floor:
                    description: Fewer actors were lately found to be slower.
                    type: integer
                  ceiling:
                    description: More actors were lately found to be no faster, or to have no room.
                    type: integer
              learner:
                description: The learner's pods so far.
                required:
                - restarts
                - crashes
                type: object
                properties:
                  restarts:
                    description: Times that the learner was replaced, after a disruption, a crash or an
                      edit.
                    type: integer
                  crashes:
                    description: Times that it crashed. Disruptions are not counted.
                    type: integer
                  lastFailure:
                    description: What ended the last learner that was lost.
                    type: string
                  refusals:
                    description: Learners in a row that their nodes turned away. Each makes the next wait
                      longer.
                    type: integer
                  retryTime:
                    description: When the next one starts, after a refusal.
                    format: date-time
                    type: string
              rollout:
                description: How far the edits of a running job have got.
                required:
                - proven
                type: object
                properties:
                  proven:
                    additionalProperties:
                      type: string
                    description: For the learner and for the actors, a digest of the spec that was last
                      seen to work.
                    type: object
                  pending:
                    description: Those whose edit has not been seen to work yet. Their crashes cannot
                      fail the job.
                    items:
                      type: string
                    type: array
                  crashes:
                    description: Times that the edited learner has crashed. Each makes the next wait longer.
                    type: integer
                  crashed:
                    description: The digest of that edit.
                    type: string
              image:
                description: The image that the job is pinned to. A new default in the chart does not
                  change it.
                type: string
              defaultRequests:
                description: The requests of pods that name none, unless a LimitRange rules that resource.
                type: object
                properties:
                  learner:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: As the chart had them when the job began. A later change does not reach
                      the job.
                    maxProperties: 32
                    type: object
                  actor:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: The same for each actor.
                    maxProperties: 32
                    type: object
              code:
                description: The one version of `spec.code` that every pod gets.
                type: object
                properties:
                  revision:
                    description: A digest of the `spec.code` that this is for.
                    type: string
                  configMap:
                    description: The operator's immutable copy of `spec.code.configMap`.
                    type: string
                  sha256:
                    description: The checksum of the archive that was fetched or uploaded.
                    maxLength: 64
                    pattern: ^([0-9a-f]{64})$
                    type: string
                  packages:
                    description: What pip added to the image, once the code is ready, each in its exact
                      version.
                    items:
                      maxLength: 512
                      pattern: ^([A-Za-z0-9]([-._A-Za-z0-9]*[A-Za-z0-9])?( *\[[-._A-Za-z0-9, ]*\])?( *(===?|[~!<>]=|[<>])
                        *[0-9][-+.!*A-Za-z0-9]*( *, *(===?|[~!<>]=|[<>]) *[0-9][-+.!*A-Za-z0-9]*)*| *@
                        *https?://[!-?A-~]+)?( *;[ -~]+)?)$
                      type: string
                    maxItems: 100
                    type: array
              device:
                description: 'What the learner trains on: `cpu`, or `cuda` with the GPU''s name.'
                type: string
              offline:
                description: It learns from a dataset alone, so its env steps are rows, and actors only
                  evaluate.
                type: boolean
              gangScheduler:
                description: 'What admits the job''s pods together: `kueue`, `volcano` or `coscheduling`.'
                type: string
              stops:
                description: 'Times that all the pods were stopped: for a suspension, by a queue, or for
                  new keys.'
                type: integer
              keyRotations:
                description: Times that the job got new keys, because its Secret was deleted.
                type: integer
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
              inputs:
                description: The runs that the spec refers to, once all have succeeded.
                items:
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
                type: array
              attempt:
                description: 2 once an edit has made the finished job go on, and one more each further
                  time.
                type: integer
              applied:
                description: What the job has worked to, against which an edit is held once it has finished.
                required:
                - generation
                - digest
                type: object
                properties:
                  generation:
                    description: The latest that has been looked at.
                    type: integer
                  budget:
                    additionalProperties:
                      type: number
                    default: {}
                    description: The budgets in `spec.stop`.
                    type: object
                  targets:
                    additionalProperties:
                      type: number
                    default: {}
                    description: The targets in `spec.stop`.
                    type: object
                  digest:
                    description: Of all that an edit can mend.
                    type: string
                  scaleDigest:
                    description: Of the numbers of actors.
                    type: string
              active:
                description: The time that counts towards `activeDeadlineSeconds`.
                required:
                - earlierSeconds
                type: object
                properties:
                  since:
                    description: When the job last became active. Unset while it is not.
                    format: date-time
                    type: string
                  earlierSeconds:
                    description: How long it was active before that.
                    type: integer
              lastProgressTime:
                description: When a running learner last had a new env step or update to report, or began
                  to run.
                format: date-time
                type: string
              updateTime:
                description: When the operator wrote this status. For a running job it does so at least
                  once a minute.
                format: date-time
                type: string
              startTime:
                description: When the job first ran.
                format: date-time
                type: string
              completionTime:
                description: When the job reached its final phase.
                format: date-time
                type: string
