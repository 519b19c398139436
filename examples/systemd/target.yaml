# /etc/savepoint/target.yaml
name: survival
repository: /mnt/backups/survival
passwordFile: password
profile: minecraft-java
volumes:
  - {name: world, path: /srv/minecraft, mountPath: /data}
rcon: {address: "localhost:25575", passwordFile: rcon-password}
hooks:
  stop: [{exec: [systemctl, stop, minecraft]}]
  start: [{exec: [systemctl, start, minecraft]}]
  status: [{exec: [systemctl, is-active, minecraft]}]
schedule: {cron: "0 * * * *", timeZone: Europe/Berlin}
retention: {keepLast: 24, keepDaily: 7, keepWeekly: 8, timeZone: Europe/Berlin}
verification: {schedule: {cron: "30 5 * * *"}, sample: 10}
