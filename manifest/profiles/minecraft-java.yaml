name: minecraft-java
description: Minecraft Java Edition, laid out as in the itzg/minecraft-server image
volumes:
  - name: world
    mountPaths: [/data]
    volatile: [/logs/, /crash-reports/, /usercache.json]
    essential: [level.dat]
hooks:
  quiesce:
    - {rcon: save-off, expect: "(?i)disabled|already|turned off"}
    - {rcon: save-all flush, expect: "(?i)saved the (game|world)|save complete", failOn: "(?i)saving failed|unable to save"}
  unquiesce:
    - {rcon: save-on, expect: "(?i)enabled|already|turned on"}
rcon: {address: "localhost:25575", passwordEnv: RCON_PASSWORD}
