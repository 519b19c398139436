# The console is telnet, not RCON, and has no command that holds writes back, so there are no hooks.
name: 7-days-to-die
description: 7 Days to Die, laid out as in the vinanrra/7dtd-server image
volumes:
  - name: world
    mountPaths: [/home/sdtdserver/.local/share/7DaysToDie]
  - name: install
    mountPaths: [/home/sdtdserver/serverfiles]
    role: reconstructible
    reason: SteamCMD app 294420
    include:
      - /*.xml # serverconfig.xml, or LinuxGSM's sdtdserver.xml
      - /Mods/
      - /BepInEx/
      - /Data/Worlds/ # a save does not load without its map, and custom maps live here
  - name: logs
    mountPaths: [/home/sdtdserver/log]
    volatile: ["*"]
recognition:
  images: [vinanrra/7dtd-server]
  markers: [[Saves/serveradmin.xml], ["Saves/*/*/main.ttw"]]
  programs: [7DaysToDieServer.x86_64]
  worldOptions: [-UserDataFolder]
  worldInHome: [.local/share/7DaysToDie]
