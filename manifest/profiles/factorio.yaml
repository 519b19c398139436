# /server-save may answer before the save is written, and autosaves go on, so it is a flush.
name: factorio
description: Factorio, laid out as in the factoriotools/factorio image
volumes:
  - name: world
    mountPaths: [/factorio]
    volatile: [/*.log, /temp/, "*.tmp.zip"]
    essential: ["**/saves/*.zip"]
hooks:
  flush:
    - {rcon: /server-save, failOn: "(?i)unknown command"}
# The image writes a random password to config/rconpw. Only the target knows where that is.
rcon: {address: "localhost:27015"}
recognition:
  images: [factoriotools/factorio]
  markers: [["saves/*.zip", mods/mod-list.json], ["saves/*.zip", config/server-settings.json], [saves, bin/x64/factorio]]
  rcon: [{file: config/rconpw}]
