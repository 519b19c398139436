# The unmodded server has no remote console, so there are no hooks.
name: valheim
description: Valheim, laid out as in the lloesche/valheim-server image
volumes:
  - name: world
    mountPaths: [/config]
    volatile: [/backups/] # the image's own archives, written on its own schedule
  - name: install
    mountPaths: [/opt/valheim]
    role: reconstructible
    reason: SteamCMD app 896660
    include:
      - BepInEx/
      # Other images keep their worlds under the same mount path.
      - worlds/
      - worlds_local/
    volatile: ["*.log"]
recognition:
  images: [lloesche/valheim-server, community-valheim-tools/valheim-server]
  markers: [[worlds_local], ["worlds/*.fwl"]]
  programs: [valheim_server.x86_64]
  worldOptions: [-savedir]
  worldInHome: [.config/unity3d/IronGate/Valheim]
