name: survival
repository: /backups
# The volumes, the RCON address and its password all come from this container.
runtime: {docker: mc}
profile: minecraft-java
versions: {game: "1.21.4"}
consistency: application-consistent
schedule: {cron: "0 * * * *", timeZone: Europe/Berlin}
retention: {keepLast: 24, keepDaily: 7, keepWeekly: 8, timeZone: Europe/Berlin}
verification: {schedule: {cron: "30 5 * * 0", timeZone: Europe/Berlin}}
