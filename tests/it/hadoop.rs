//! `mr hadoop`, against what Hadoop's Streaming manual describes and against mrjob.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::harness::{MR, Process, Sandbox, names, sorted};

/// The keys of the manual's examples.
const ADDRESSES: &str = "11.12.1.2\n11.14.2.3\n11.11.4.1\n11.12.1.1\n11.14.2.2\n";
const DOTTED: &str = "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 \
                      -D map.output.key.field.separator=. -mapper cat -reducer cat";
const BY_FIELDS: &str = "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
const SORTED_BY: &str = "-D mapreduce.job.output.key.comparator.class=\
                         org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator \
                         -D mapreduce.partition.keycomparator.options";

/// Starts a job from `in` to `out` with the words of `options`, and then each of `more` as one word.
fn start(sandbox: &Sandbox, options: &str, more: &[&str]) -> Process {
    let arguments = format!("hadoop jar streaming.jar -input in -output out {options}");
    sandbox.spawn(sandbox.command(MR, &arguments).args(more))
}

/// The contents of each output file.
#[track_caller]
fn parts(sandbox: &Sandbox) -> Vec<String> {
    let names = names(&sandbox.path("out"));
    assert_eq!(names[0], "_SUCCESS");
    let read = |number| fs::read_to_string(sandbox.path(&format!("out/part-{number:05}"))).unwrap();
    (0..names.len() - 1).map(read).collect()
}

#[track_caller]
fn run(input: &str, options: &str, more: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("in", input);
    start(&sandbox, options, more).succeeds();
    sandbox.assert_tidy();
    parts(&sandbox)
}

#[test]
fn one_reducer_sorts_by_key_and_a_tab_is_added() {
    for reducer in [
        "",
        "-reducer cat",
        "-reducer org.apache.hadoop.mapred.lib.IdentityReducer",
        "-combiner cat",
    ] {
        assert_eq!(
            run(
                "b\t2\na\nb\t1\n",
                "-mapper cat",
                &reducer.split_whitespace().collect::<Vec<_>>()
            ),
            ["a\t\nb\t2\nb\t1\n"]
        );
    }
    assert_eq!(
        run("a\n", "-mapper cat -reducer", &[r"tr \t T"]),
        ["aT\t\n"]
    );
}

#[test]
fn zero_reducers_write_the_mappers_lines() {
    for option in [
        "-reducer NONE",
        "-numReduceTasks 0 -reducer false",
        "-Dmapred.reduce.tasks=0",
    ] {
        assert_eq!(
            run("b\na\t1\n", &format!("-mapper cat {option}"), &[]),
            ["b\t\na\t1\n"]
        );
    }
    assert_eq!(run("", "-reducer NONE -mapper", &["wc -l"]), ["0\t\n"]);
}

#[test]
fn separators_decide_where_a_key_ends() {
    assert_eq!(
        run("1.2.3.4.5.6\n1.2\n", DOTTED, &[]),
        ["1.2\t\n1.2.3.4\t5.6\n"]
    );
    assert_eq!(
        run("1.2.3.4.5.6\n1.2\n", DOTTED, &["-combiner", "cat"]),
        ["1.2\t\n1.2.3.4\t5.6\n"]
    );
    let options = "-mapper cat -reducer cat -D stream.reduce.input.field.separator=:: \
                   -D stream.reduce.output.field.separator=, -D stream.num.reduce.output.key.fields=2 \
                   -D mapred.textoutputformat.separator=;";
    assert_eq!(run("k\ta,b,c,d\n", options, &[]), ["k::a,b;c,d\n"]);
}

/// The expected numbers are those that the classes of Hadoop 3.5.0 give.
#[test]
fn keys_land_in_the_same_files_as_under_hadoop() {
    let numbers = |options: &str| {
        let parts = run(
            "apple\ncafé\n11.12\n",
            &format!("-mapper cat -numReduceTasks 7 {options}"),
            &[],
        );
        ["apple", "café", "11.12"]
            .map(|key| parts.iter().position(|part| part.contains(key)).unwrap())
    };
    assert_eq!(numbers(""), [6, 0, 0]);
    assert_eq!(numbers(BY_FIELDS), [1, 4, 2]);
    assert_eq!(
        numbers(&format!(
            "{BY_FIELDS} -D mapred.text.key.partitioner.options=-k1.2,1.5"
        )),
        [5, 5, 2]
    );
}

#[test]
fn the_manuals_partitioner_example() {
    for fields in [
        "mapreduce.partition.keypartitioner.options=-k1,2",
        "num.key.fields.for.partition=2",
    ] {
        let mut parts = run(
            ADDRESSES,
            &format!("{DOTTED} {BY_FIELDS} -D {fields} -numReduceTasks 12"),
            &[],
        );
        parts.retain(|part| !part.is_empty());
        parts.sort();
        assert_eq!(
            parts,
            [
                "11.11.4.1\t\n",
                "11.12.1.1\t\n11.12.1.2\t\n",
                "11.14.2.2\t\n11.14.2.3\t\n"
            ]
        );
    }
}

#[test]
fn the_manuals_comparator_example() {
    for combiner in ["", "-combiner cat"] {
        let parts = run(
            ADDRESSES,
            &format!("{DOTTED} {SORTED_BY}=-k2,2nr {combiner}"),
            &[],
        );
        assert_eq!(
            parts,
            ["11.14.2.3\t\n11.14.2.2\t\n11.12.1.2\t\n11.12.1.1\t\n11.11.4.1\t\n"]
        );
    }
}

#[test]
fn commands_run_without_a_shell_and_see_properties() {
    let options = "-reducer NONE -cmdenv A=b -D my.own-key=1 -D mapred.job.name=n -D mapreduce.map.memory.mb=9";
    assert_eq!(
        run(
            "x\n",
            options,
            &["-mapper", r#"echo $A > "it's  here" | *"#]
        ),
        ["$A > it's  here | *\t\n"]
    );
    let mapper = "printenv A my_own_key mapreduce_job_name map_input_file";
    assert_eq!(
        run("x\n", options, &["-mapper", mapper]),
        ["b\t\n1\t\nn\t\nin\t\n"]
    );
    assert_eq!(
        run(
            "x\n",
            "-D stream.non.zero.exit.is.failure=false -mapper",
            &["grep y"]
        ),
        [""]
    );
}

#[test]
fn files_and_archives_arrive_under_their_names() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "renamed\nlib.jar/a/one\ntgz/two\n");
    sandbox.write("bin/sort", "#!/bin/sh\nxargs cat\n");
    let side = sandbox.write("side.txt", "side\n");
    let mut jar = zip::ZipWriter::new(File::create(sandbox.path("lib.jar")).unwrap());
    jar.start_file("a/one", zip::write::SimpleFileOptions::default())
        .unwrap();
    jar.write_all(b"zipped\n").unwrap();
    jar.finish().unwrap();
    let gzip = flate2::write::GzEncoder::new(
        File::create(sandbox.path("b.tgz")).unwrap(),
        Default::default(),
    );
    tar::Builder::new(gzip)
        .append_path_with_name(sandbox.write("tarred", "tarred\n"), "two")
        .unwrap();

    let options = format!(
        "-files file://{}#renamed -archives lib.jar,b.tgz#tgz -file bin/sort",
        side.display()
    );
    for mapper in ["sort", "bin/sort"] {
        start(&sandbox, &options, &["-mapper", mapper]).succeeds();
        assert_eq!(parts(&sandbox), ["side\t\ntarred\t\nzipped\t\n"]);
        sandbox.mr("hadoop fs -rm -r out").succeeds();
    }
    sandbox.assert_tidy();
}

#[test]
fn counters_are_reported_by_group() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "reporter:counter:my.group,a b,2\n".repeat(3));
    let log = start(&sandbox, "-mapper", &["sh -c 'cat >&2'"])
        .succeeds()
        .stderr();
    assert!(
        log.contains("\t\tMap input records=3\n") && log.contains("\n\tmy.group\n\t\ta b=6\n"),
        "{log}"
    );
}

#[test]
fn what_would_change_the_result_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for option in [
        "-inputformat SequenceFileInputFormat",
        "-io typedbytes",
        "-lazyOutput",
        "-conf job.xml",
        "-mapper org.apache.hadoop.mapred.lib.InverseMapper",
        "-partitioner com.example.HashPartitioner",
        "-D mapreduce.job.output.group.comparator.class=Mine",
        "-D mapred.output.key.comparator.class=Mine",
        "-D textinputformat.record.delimiter=;",
    ] {
        let name = option.split([' ', '=']).next_back().unwrap();
        start(&sandbox, &format!("-mapper cat {option}"), &[]).fails(2, &[name, "not supported"]);
    }
    start(&sandbox, "-mapper cat -maper cat", &[]).fails(2, &["-maper"]);
    sandbox
        .mr("hadoop jar examples.jar wordcount in out")
        .fails(2, &["no JVM"]);
    assert_eq!(names(&sandbox.path("")), ["in"]);
}

#[test]
fn it_answers_as_hadoop_and_as_mapred() {
    let sandbox = Sandbox::new();
    let a = sandbox.write("a", "2\n");
    sandbox.write("b", "1\n");
    let linked = |name: &str, arguments: &str| {
        std::os::unix::fs::symlink(MR, sandbox.path(name)).unwrap();
        sandbox
            .spawn(&mut sandbox.command(sandbox.path(name), arguments))
            .succeeds()
            .stdout()
    };
    assert!(linked("hadoop", "version").starts_with("Hadoop 3."));
    linked(
        "mapred",
        &format!(
            "--workers 2 streaming -input file:{},b -output out -mapper cat",
            a.display()
        ),
    );
    assert_eq!(parts(&sandbox), ["1\t\n2\t\n"]);
}

#[test]
fn fs_works_on_paths_and_file_uris() {
    let sandbox = Sandbox::new();
    let fs = |words: &str| sandbox.mr(&format!("hadoop fs {words}"));
    let root = format!("file://{}", sandbox.path("root").display());
    sandbox.write("a", "text\n");
    fs(&format!("-mkdir -p {root}/sub")).succeeds();
    fs(&format!("-put a {root}/sub")).succeeds();
    fs("-put a root/sub/a").fails(1, &["File exists"]);
    fs("-put -f a a").fails(1, &["itself"]);
    fs("-touchz root/empty").succeeds();
    fs("-touchz a").fails(1, &["zero-length"]);
    let listing = fs(&format!("-ls -R {root}")).succeeds().stdout();
    let listed: Vec<_> = listing
        .lines()
        .map(|line| (&line[..1], line.split_once(&root).unwrap().1))
        .collect();
    assert_eq!(listed, [("-", "/empty"), ("d", "/sub"), ("-", "/sub/a")]);
    assert_eq!(fs("-du -s root").succeeds().stdout(), "5  5  root\n");
    fs("-get root copy").succeeds();
    assert_eq!(fs("-cat copy/s*/*").succeeds().stdout(), "text\n");
    fs("-rm root").fails(1, &["root"]);
    fs("-rm -r .").fails(1, &["working folder"]);
    fs("-test -d root").succeeds();
    fs(&format!("-rm -R -f -skipTrash {root} missing")).succeeds();
    fs("-test -e root").fails(1, &[]);
    fs("-ls root").fails(1, &["ls: `root': No such file"]);
    fs("-chmod 600 a").fails(2, &["-chmod"]);
}

#[test]
fn fs_patterns_match_what_hadoops_do() {
    let sandbox = Sandbox::new();
    let left_after = |pattern: &str| {
        for name in ["a", "b", "é", "^", "*"] {
            sandbox.write(&format!("g/{name}.log"), "");
        }
        sandbox.mr(&format!("hadoop fs -rm {pattern}")).succeeds();
        names(&sandbox.path("g")).concat().replace(".log", "")
    };
    assert_eq!(left_after("g/[^a].log"), "a");
    assert_eq!(left_after("g/[!a-b].log"), "ab");
    assert_eq!(left_after("{g/a,g/{b,c}}.log"), "*^é");
    assert_eq!(left_after(r"g/\*.lo?"), "^abé");
}

#[test]
fn fs_merges_decodes_and_removes() {
    let sandbox = Sandbox::new();
    let fs = |words: &str| sandbox.mr(&format!("hadoop fs {words}"));
    sandbox.write("in", "b\na\n");
    let gzip = "-D mapred.output.compress=true \
                -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec";
    start(&sandbox, &format!("-mapper cat {gzip}"), &[]).succeeds();
    assert_eq!(
        fs("-text out/part* in").succeeds().stdout(),
        "a\t\nb\t\nb\na\n"
    );
    fs("-rmr out").succeeds();
    assert!(!sandbox.path("out").exists());

    for (name, contents) in [
        ("2", "two"),
        ("1", "one"),
        ("_SUCCESS", ""),
        ("sub/3", "three"),
    ] {
        sandbox.write(&format!("parts/{name}"), contents);
    }
    let merged = || fs::read_to_string(sandbox.path("all")).unwrap();
    fs("-getmerge -nl -skip-empty-file parts all").succeeds();
    assert_eq!(merged(), "one\ntwo\n");
    fs("-getmerge parts all").succeeds();
    fs("-getmerge missing all").fails(1, &["missing"]);
    fs("-getmerge all all").fails(1, &["one of the files"]);
    fs("-get -f parts/[12] all").fails(1, &["not a directory"]);
    assert_eq!(merged(), "onetwo");
}

#[test]
fn inputs_may_have_braces() {
    let sandbox = Sandbox::new();
    for name in ["in", "d/a", "d/b", "d/c", "e/a", "e/b"] {
        sandbox.write(name, name);
    }
    start(&sandbox, "-mapper cat -input d/{a,b,missing},e/[^a]", &[]).succeeds();
    assert_eq!(parts(&sandbox), ["d/a\t\nd/b\t\ne/b\t\nin\t\n"]);
}

#[test]
fn files_are_split_as_hadoop_splits_them() {
    let table = format!("header\n{}", "a row of twenty-six bytes\n".repeat(100_000));
    let rows = |options: &str| {
        let parts = run(
            &table,
            &format!("-reducer NONE {options} -mapper"),
            &["sed 1d"],
        );
        (parts.len(), parts.concat().lines().count())
    };
    assert_eq!(rows(""), (1, 100_000));
    assert_eq!(rows("-D mapreduce.job.maps=4"), (4, 99_997));
    assert_eq!(
        rows("-D mapred.map.tasks=4 -D mapred.min.split.size=1500000"),
        (2, 99_999)
    );
    assert_eq!(rows("-D dfs.blocksize=1m"), (3, 99_998));
}

#[test]
fn input_formats_decide_what_the_mapper_gets() {
    let key_value = "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat";
    let shown = ["-reducer", "NONE", "-mapper", r"tr \t T"];
    assert_eq!(
        run(
            "k,v,w\nk\n",
            &format!("{key_value} -D key.value.separator.in.input.line=,"),
            &shown
        ),
        ["kTv,w\t\nkT\t\n"]
    );
    assert_eq!(
        run(
            "k\tv\n",
            &format!("{key_value} -D stream.map.input.ignoreKey=true"),
            &shown
        ),
        ["v\t\n"]
    );
    let n_line = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat";
    assert_eq!(
        run(
            "a\r\nbb\nc\n",
            &format!("{n_line} -D mapreduce.input.lineinputformat.linespermap=2"),
            &shown
        ),
        ["0Ta\t\n3Tbb\t\n", "6Tc\t\n"]
    );
    assert_eq!(run("a\nb\n", n_line, &shown).len(), 2);
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    assert_eq!(
        run("b\ra\nc\n", "-reducer NONE -mapper", &["wc -l"]),
        ["3\t\n"]
    );
    assert_eq!(run("b,a\n", "-mapper", &[r"tr , \r"]), ["a\t\nb\t\n"]);
}

#[test]
fn the_identity_mapper_passes_keys_on() {
    let identity = "-mapper org.apache.hadoop.mapred.lib.IdentityMapper";
    let options = format!("{identity} -inputformat KeyValueTextInputFormat -reducer cat");
    assert_eq!(run("b\t1\na\t2\t3\n", &options, &[]), ["a\t2\t3\nb\t1\n"]);
    for options in [identity, "", "-reducer NONE"] {
        assert_eq!(
            run("c\nbbbbbbbb\na\n", options, &[]),
            ["0\tc\n2\tbbbbbbbb\n11\ta\n"]
        );
    }
    start(&Sandbox::new(), &format!("{identity} -reducer cat"), &[]).fails(2, &["offsets"]);
}

#[test]
fn aggregate_applies_the_function_that_each_key_names() {
    let mut input = String::new();
    let functions = "DoubleValueSum LongValueMax LongValueMin LongValueSum StringValueMax StringValueMin \
                     UniqValueCount ValueHistogram";
    for function in functions.split_whitespace() {
        for value in [9, 10, 9, 9] {
            input += &format!("{function}:a:b\t{value}\n");
        }
    }
    let totals = [
        "37.0",
        "10",
        "9",
        "37",
        "9",
        "10",
        "2",
        "2\t1\t3\t3\t2.0\t1.0",
    ];
    assert_eq!(
        run(&input, "-mapper cat -reducer aggregate", &[]),
        [totals.map(|total| format!("a:b\t{total}\n")).concat()]
    );
    for line in ["Average:a\t1", "LongValueSum:a\t1.5"] {
        let sandbox = Sandbox::new();
        sandbox.write("in", line);
        start(&sandbox, "-mapper cat -reducer aggregate", &[])
            .fails(1, &["`aggregate` cannot take"]);
    }
}

#[test]
fn tasks_get_the_variables_that_properties_list() {
    let options = "-D mapred.child.env=A=child,B=child -D mapreduce.map.env=A=map,B=$A:$RUST_BACKTRACE,C=lost \
                   -D mapreduce.reduce.env.C=x,y";
    let show = "sh -c 'cat; echo $A $B $C'";
    let scripts = ["-mapper", show, "-reducer", show];
    assert_eq!(
        run("", options, &scripts),
        ["map map:0 lost\t\nchild child x,y\t\n"]
    );
    assert_eq!(
        run("", &format!("{options} -cmdenv C=won"), &scripts),
        ["map map:0 won\t\nchild child won\t\n"]
    );
}

#[test]
fn any_exit_status_may_be_allowed() {
    let options = "-D stream.non.zero.exit.is.failure=false -mapper";
    for end in ["exit 255", "exit 127", "kill -9 $$"] {
        let mapper = format!("sh -c 'head -n 1; printf b; {end}'");
        assert_eq!(
            run(&"a\n".repeat(1_000_000), options, &[&mapper]),
            ["a\t\nb\t\n"]
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    start(&sandbox, options, &["no-such-command"]).fails(1, &["was not found"]);
}

#[test]
fn counters_may_go_down() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "reporter:counter:g,n,2\nreporter:counter:g,n,-5\n");
    let log = start(&sandbox, "-mapper", &["sh -c 'cat >&2'"])
        .succeeds()
        .stderr();
    assert!(log.contains("\n\tg\n\t\tn=-3\n"), "{log}");
}

/// Starts one of the jobs in `tests/mrjob/jobs.py`.
fn mrjob(sandbox: &Sandbox, job: &str, runner: &str) -> Process {
    let python = std::env::var("MR_PYTHON").expect("MR_PYTHON must name a Python that has mrjob");
    sandbox.write("in/a", "to be or not to be\nthat is the café\n".repeat(50));
    sandbox.write("in/b", "be that as it may\n");
    let mut command = sandbox.command(&python, "");
    command
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mrjob/jobs.py"))
        .env("JOB", job);
    command.args([
        "in/a",
        "in/b",
        "--no-conf",
        "-r",
        runner,
        "--cmdenv",
        &format!("JOB={job}"),
    ]);
    command.args([
        "--python-bin",
        &python,
        "--hadoop-bin",
        &format!("{MR} hadoop"),
    ]);
    command.args([
        "--hadoop-streaming-jar",
        "streaming.jar",
        "--hadoop-tmp-dir",
    ]);
    sandbox.spawn(command.arg(format!("file://{}", sandbox.path("tmp").display())))
}

#[test]
#[ignore = "needs mrjob"]
fn mrjob_gives_what_its_inline_runner_gives() {
    for (job, counters) in [("Frequencies", 3), ("SortedValues", 0)] {
        let [inline, hadoop] = ["inline", "hadoop"].map(|runner| {
            let sandbox = Sandbox::new();
            let mut process = mrjob(&sandbox, job, runner);
            let output = sorted(&process.succeeds().stdout());
            let log = process.stderr();
            let groups = log.split("\n\ttest\n").skip(1);
            let lines =
                groups.flat_map(|group| group.lines().take_while(|line| line.starts_with("\t\t")));
            (
                output,
                lines
                    .map(String::from)
                    .collect::<std::collections::BTreeSet<_>>(),
            )
        });
        assert_eq!(hadoop, inline);
        assert_eq!((hadoop.0.is_empty(), hadoop.1.len()), (false, counters));
    }
}

#[test]
#[ignore = "needs mrjob"]
fn a_failing_mrjob_shows_its_exception() {
    for runner in ["inline", "hadoop"] {
        let sandbox = Sandbox::new();
        mrjob(&sandbox, "Failing", runner).fails(1, &["ValueError: this job cannot succeed"]);
    }
}
