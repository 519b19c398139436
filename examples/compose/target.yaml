name: survival
repository: /backups
profile: minecraft-java
versions: {game: "1.21.4"}
consistency: application-consistent
volumes:
  - {name: world, path: /data, mountPath: /data}
rcon: {address: "mc:25575", passwordEnv: RCON_PASSWORD}
schedule: {cron: "0 * * * *", timeZone: Europe/Berlin}
retention: {keepLast: 24, keepDaily: 7, keepWeekly: 8, timeZone: Europe/Berlin}
verification: {schedule: {cron: "30 5 * * 0", timeZone: Europe/Berlin}}
