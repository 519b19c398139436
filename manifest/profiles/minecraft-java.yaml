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
recognition:
  images: [itzg/minecraft-server]
  # Bedrock has a server.properties too, but no eula.txt, and its level.dat lies deeper.
  markers:
    - [server.properties, eula.txt]
    - [server.properties, level.dat]
    - [server.properties, "*/level.dat"]
    - [world/level.dat]
    - [level.dat, region]
  rcon:
    - {password: RCON_PASSWORD, port: RCON_PORT, enabled: ENABLE_RCON}
    - {file: server.properties, password: rcon.password, port: rcon.port, host: server-ip, enabled: enable-rcon}
    - {file: .rcon-cli.env, password: password} # the image's random password
