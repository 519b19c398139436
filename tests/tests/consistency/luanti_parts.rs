//! An area and a player of a real Luanti world. The game itself writes them and reads them back.

use savepoint_tests::{id, wait_for};

use crate::luanti::{Luanti, TARGET};

/// At each start: sets four marks to what the file `mark` says, if it says anything, and logs them.
const MARKER: &str = r#"
local places = {{x = -1, y = 0, z = -1}, {x = 15, y = -300, z = 3}, {x = 16, y = 0, z = 3}, {x = -1, y = 0, z = -17}}
local file = io.open(minetest.get_worldpath() .. "/mark")
local mark, left = file and file:read("*a") or "", #places
local function report()
    local marks = {}
    for _, place in ipairs(places) do
        minetest.load_area(place)
        if mark ~= "" then minetest.get_meta(place):set_string("mark", mark) end
        marks[#marks + 1] = minetest.get_meta(place):get_string("mark")
    end
    minetest.log("action", "marks: " .. table.concat(marks, " ") .. ".")
end
minetest.after(0, function()
    for _, place in ipairs(places) do
        minetest.emerge_area(place, place, function()
            left = left - 1
            if left == 0 then report() end
        end)
    end
end)
"#;

fn marks(server: &Luanti) -> String {
    let find = || {
        let log = server.0.read("server.log");
        Some(log.split_once("marks: ")?.1.split_once('.')?.0.to_owned())
    };
    wait_for("the marks", || find().is_some());
    find().unwrap()
}

fn play(server: &Luanti, mark: &str) {
    marks(server);
    server.stop();
    server.0.write("world/mark", mark);
    server.0.run("sh service start").ok();
    assert_eq!(marks(server), [mark; 4].join(" "));
    server.0.write("world/mark", "");
}

#[test]
fn an_area_goes_back_over_its_whole_height_and_what_lies_beside_it_stays() {
    let server = Luanti::start(TARGET, MARKER);
    play(&server, "built");
    let point = server.0.backup();
    // The game saves these marks only as the restore shuts it down.
    let settings = server.0.read("minetest.conf").replace("= 0.2", "= 3600");
    server.0.write("minetest.conf", settings);
    play(&server, "griefed");

    server
        .0
        .savepoint("restore latest --area -1,-1:0,0 --yes")
        .ok();
    assert_eq!(marks(&server), "built built griefed griefed");
    server.assert_no_errors();
    server.stop();
    let maps = server.0.savepoint("diff --chunks").arg(id(&point)).json();
    let has = |x: i32, z: i32| {
        maps[0]["chunks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|chunk| chunk["x"] == x && chunk["z"] == z)
    };
    assert!(has(1, 0) && has(-1, -2) && !has(2, 2), "{maps}");
}

#[test]
fn a_players_inventory_goes_back_and_the_others_keep_theirs() {
    let server = Luanti::start(TARGET, MARKER);
    let sandbox = &server.0;
    server.stop();
    let migrate = |from: &str, to: &str| {
        let settings = sandbox.read("world/world.mt");
        sandbox.write(
            "world/world.mt",
            format!("{settings}player_backend = {from}\n"),
        );
        sandbox
            .run("minetestserver --world world --config minetest.conf --migrate-players")
            .arg(to)
            .ok();
    };
    let give = |count: u32| {
        for name in ["Alex", "Sam"] {
            let inventory = format!(
                "List main 1\nWidth 0\nItem default:diamond {count}\nEndInventoryList\nEndInventory"
            );
            let player =
                format!("name = {name}\nposition = (0,0,0)\nhp = 20\nPlayerArgsEnd\n{inventory}\n");
            sandbox.write(format!("world/players/{name}"), player);
        }
        migrate("files", "sqlite3");
    };
    give(40);
    sandbox.backup();
    give(2);

    sandbox
        .restore("latest --player Nobody")
        .exits(20)
        .says("no data");
    sandbox.restore("latest --player alex").ok();
    migrate("sqlite3", "files");
    assert!(
        sandbox
            .read("world/players/Alex")
            .contains("default:diamond 40\n")
    );
    assert!(
        sandbox
            .read("world/players/Sam")
            .contains("default:diamond 2\n")
    );
}
