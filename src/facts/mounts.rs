//! The file systems that a host has mounted from a device or a server.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::Sections;
use crate::action::unescape_field;

/// Of two on one path, the later hides the earlier.
pub fn all(sections: &Sections) -> Json {
    let mut by_path = IndexMap::new();
    for row in sections.rows("mounts") {
        if let Some(mount) = parse(&row, sections) {
            by_path.insert(row[1], mount);
        }
    }
    by_path.into_values().collect()
}

pub fn stand_in() -> Json {
    let row = [
        "/dev/a", "/", "ext4", "rw", "0", "0", "1", "1", "1", "1", "1", "1",
    ];
    parse(&row, &Sections::of("")).unwrap_or_default()
}

/// `row` is a line of /proc/mounts, and then the sizes if the file system gave them.
fn parse(row: &[&str], sections: &Sections) -> Option<Json> {
    let [device, path, fstype, options, dump, passno, sizes @ ..] = row else {
        return None;
    };
    let mut table = sections.rows("mountinfo");
    let is_bound =
        table.any(|it| matches!(it[..], [_, _, _, root, at, ..] if at == *path && root != "/"));
    let uuid = sections.rows("uuids").find_map(|row| match row[..] {
        [name, uuid] if name == *device => Some(uuid),
        _ => None,
    });
    let mut mount = json!({
        "mount": unescape_field(path),
        "device": unescape_field(device),
        "fstype": fstype,
        "options": format!("{options}{}", if is_bound { ",bind" } else { "" }),
        "dump": dump.parse::<u64>().ok()?,
        "passno": passno.parse::<u64>().ok()?,
    });
    let sizes = Vec::from_iter(sizes.iter().filter_map(|size| size.parse::<u64>().ok()));
    if let [block_size, unit, blocks, free_blocks, inodes, free_inodes] = sizes[..] {
        mount["size_total"] = unit.saturating_mul(blocks).into();
        mount["size_available"] = unit.saturating_mul(free_blocks).into();
        mount["block_size"] = block_size.into();
        mount["block_total"] = blocks.into();
        mount["block_available"] = free_blocks.into();
        mount["block_used"] = blocks.saturating_sub(free_blocks).into();
        mount["inode_total"] = inodes.into();
        mount["inode_available"] = free_inodes.into();
        mount["inode_used"] = inodes.saturating_sub(free_inodes).into();
    }
    mount["uuid"] = uuid.unwrap_or("N/A").into();
    Some(mount)
}
