//! The memory limits of this process's control groups, in versions 1 and 2.

use std::fs::read_to_string;
use std::path::Path;

/// The names that a version gives to a group's files, and to the file cache in `memory.stat`.
struct Version {
    limit_file: &'static str,
    usage_file: &'static str,
    cache_keys: [&'static str; 2],
}

const VERSION_1: Version = Version {
    limit_file: "memory.limit_in_bytes",
    usage_file: "memory.usage_in_bytes",
    cache_keys: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: Version =
    Version { limit_file: "memory.max", usage_file: "memory.current", cache_keys: ["active_file", "inactive_file"] };

impl Version {
    /// A group's limit less its usage, which includes that of its descendants. `None` if it has no limit.
    fn read_free_bytes(&self, directory: &Path) -> Option<u64> {
        let read_number = |name| read_to_string(directory.join(name)).ok()?.trim().parse::<u64>().ok();
        let limit = read_number(self.limit_file)?;
        // The kernel reclaims the file cache before it enforces the limit.
        let stat = read_to_string(directory.join("memory.stat")).unwrap_or_default();
        let entries = stat.lines().filter_map(|line| line.split_once(' '));
        let cache = entries.filter(|(key, _)| self.cache_keys.contains(key)).flat_map(|(_, it)| it.parse::<u64>());
        Some(limit.saturating_sub(read_number(self.usage_file).unwrap_or(0).saturating_sub(cache.sum())))
    }
}

/// The least memory that this process's group or any ancestor has left. `root` is `/`, except in tests.
pub fn read_free_bytes(root: &Path) -> Option<u64> {
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let mounts = read_to_string(root.join("proc/self/mountinfo")).ok()?;
    let find_group = |controller: &str| {
        let mut entries = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        entries.find(|(controllers, _)| controllers.split(',').any(|it| it == controller)).map(|it| Path::new(it.1))
    };
    let read_mount = |line: &str| {
        let (mount, file_system) = line.split_once(" - ")?;
        let (version, group) = match Vec::from_iter(file_system.split(' '))[..] {
            ["cgroup2", ..] => (VERSION_2, find_group("")?),
            ["cgroup", _, options] if options.split(',').any(|it| it == "memory") => (VERSION_1, find_group("memory")?),
            _ => return None,
        };
        // A container mounts only its own subtree.
        let [_, _, _, subtree, mount_point, ..] = Vec::from_iter(mount.split(' '))[..] else { return None };
        let directory = root.join(mount_point.trim_start_matches('/'));
        let ancestors = group.strip_prefix(subtree).ok()?.ancestors();
        ancestors.filter_map(|ancestor| version.read_free_bytes(&directory.join(ancestor))).min()
    };
    mounts.lines().filter_map(read_mount).min()
}

#[cfg(test)]
mod tests {
    fn read_mock(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        super::read_free_bytes(root.path())
    }

    #[test]
    fn version_2_compares_each_limit_with_the_usage_of_the_same_group() {
        let read_with_limits = |job_limit, task_limit| {
            read_mock(&[
                ("proc/self/cgroup", "0::/job/task"),
                ("proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw"),
                ("cg/job/memory.max", job_limit),
                ("cg/job/memory.current", "900"),
                ("cg/job/memory.stat", "anon 750\nactive_file 100\ninactive_file 50"),
                ("cg/job/task/memory.max", task_limit),
                ("cg/job/task/memory.current", "10"),
            ])
        };
        assert_eq!(read_with_limits("1000", "max"), Some(250));
        assert_eq!(read_with_limits("1000", "500"), Some(250));
        assert_eq!(read_with_limits("1000", "100"), Some(90));
        assert_eq!(read_with_limits("700", "max"), Some(0));
        assert_eq!(read_with_limits("max", "max"), None);
    }

    #[test]
    fn version_1_is_read_from_the_subtree_that_a_container_mounts() {
        let files = [
            ("proc/self/cgroup", "5:cpu:/other\n4:memory:/pod/task\n0::/"),
            (
                "proc/self/mountinfo",
                "1 0 0:1 / /cpu rw - cgroup cgroup rw,cpu\n2 0 0:2 /pod /cg rw - cgroup cgroup rw,memory",
            ),
            ("cg/memory.limit_in_bytes", "1000"),
            ("cg/memory.usage_in_bytes", "900"),
            ("cg/memory.stat", "inactive_file 1\ntotal_inactive_file 200"),
            ("cg/task/memory.limit_in_bytes", "9223372036854771712"),
            ("cg/task/memory.usage_in_bytes", "10"),
        ];
        assert_eq!(read_mock(&files), Some(300));
    }
}
