# Four pods, profiled as one job. This file has never been run on a cluster.
# It needs the JobSet controller, and an IMAGE that has stepscope and your train.py.
#
#   export STEPSCOPE_TOKEN=$(openssl rand -hex 16)
#   kubectl create secret generic stepscope --from-literal=token="$STEPSCOPE_TOKEN"
#   kubectl apply -f jobset.yaml
#   kubectl port-forward "$(kubectl get pods -o name | grep train-workers-0-0-)" 6006 &
#   stepscope capture http://127.0.0.1:6006 --steps 20 --logdir logs
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
spec:
  network:
    enableDNSHostnames: true # The others find the chief as train-workers-0-0.train.
  replicatedJobs:
    - name: workers
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          completions: 4
          parallelism: 4
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: trainer
                  image: IMAGE
                  command: [stepscope, run, --port, "6006", --, python, train.py]
                  env:
                    - name: STEPSCOPE_LOGDIR # A pod's own disk goes with the pod.
                      value: gs://bucket/logs
                    - name: STEPSCOPE_TOKEN
                      valueFrom:
                        secretKeyRef: { name: stepscope, key: token }
                    - name: JOB_COMPLETIONS # As `completions` above.
                      value: "4"
                    - name: JOBSET_NAME
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/jobset-name']
                    - name: REPLICATED_JOB_NAME
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/replicatedjob-name']
                    - name: REPLICATED_JOB_REPLICAS
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/replicatedjob-replicas']
                    - name: JOB_INDEX
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/job-index']
