# A Minecraft server with a world and a mods volume, backed up every hour while it runs.
#
#   kubectl create secret generic minecraft-rcon --from-literal password="$(openssl rand -hex 16)"
#   tr -d '\r\n' <password.txt | kubectl create secret generic minecraft-backups --from-file RESTIC_PASSWORD=/dev/stdin
#   kubectl apply -f minecraft.yaml
#
# Keep a copy of the repository's password outside the cluster: nothing can be restored without it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: minecraft
spec:
  replicas: 1
  selector:
    matchLabels: {app: minecraft}
  template:
    metadata:
      labels: {app: minecraft}
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: minecraft
          image: itzg/minecraft-server:java21
          env:
            - {name: EULA, value: "FALSE"} # "TRUE" once you have accepted Minecraft's EULA
            - {name: TYPE, value: FABRIC}
            - {name: VERSION, value: "1.21.4"}
            # The worker is given the same reference.
            - name: RCON_PASSWORD
              valueFrom:
                secretKeyRef: {name: minecraft-rcon, key: password}
          ports:
            - {name: game, containerPort: 25565}
          # A backup waits for a server that is still loading.
          readinessProbe:
            tcpSocket: {port: 25575}
            periodSeconds: 2
          volumeMounts:
            - {name: world, mountPath: /data}
            - {name: mods, mountPath: /mods}
  volumeClaimTemplates:
    - metadata: {name: world}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
    - metadata: {name: mods}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
---
# Put this on other hardware than the world, such as a NAS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: minecraft-backups
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
---
apiVersion: savepoint.dev/v1alpha1
kind: BackupTarget
metadata:
  name: minecraft
spec:
  name: survival # the server's name in the repository, in any cluster or namespace
  workloadRef: {kind: StatefulSet, name: minecraft}
  repositorySecret: minecraft-backups
  repositoryClaim: minecraft-backups
  initRepository: true
  profile: minecraft-java # save-off, save-all and save-on over RCON
  versions: {game: "1.21.4"}
  consistency: application-consistent
  schedule: {cron: "0 * * * *", timeZone: Europe/Berlin}
  retention: {keepLast: 24, keepDaily: 14, keepWeekly: 8, timeZone: Europe/Berlin}
