# /etc/savepoint/target.yaml
name: survival
repository: /mnt/backups/survival
passwordFile: password
runtime: {systemd: minecraft.service}
profile: minecraft-java
volumes:
  - {name: world, path: /srv/minecraft, mountPath: /data}
rcon: {address: "localhost:25575", passwordFile: rcon-password}
schedule: {cron: "0 * * * *", timeZone: Europe/Berlin}
retention: {keepLast: 24, keepDaily: 7, keepWeekly: 8, timeZone: Europe/Berlin}
verification: {schedule: {cron: "30 5 * * *"}, sample: 10}
