//! The recipe for an OpenCL program binary, as `docs/guides/binding.md` has it, on the real runtime.

use std::fs;

use serde::Deserialize;

use crate::children::{CHILDREN, Fill, Outcome, family_results, launch, null_kernel};
use crate::oracle::compare;
use crate::release;
use crate::support::{Ran, Scratch, project};

/// Saves the program's binary as it is, and then lets the recipe save it.
const AROUND_THE_RECIPE: &str = r#"
    #define CL_TARGET_OPENCL_VERSION 200
    #include <CL/cl.h>
    #include <kdbind.h>
    #include <stdio.h>
    #include <stdlib.h>

    static void recipe(cl_program program, FILE *out) {
    RECIPE
    }

    static void save_unchanged(cl_program program, FILE *out) {
      size_t size;
      clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
      unsigned char *binary = malloc(size);
      clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
      fwrite(binary, 1, size, out);
    }

    void use_program(cl_program program) {
      save_unchanged(program, fopen("original", "wb"));
      recipe(program, fopen("saved", "wb"));
      fflush(NULL);
    }
"#;

#[derive(Deserialize)]
struct Built {
    fills: Vec<String>,
}

fn recipe() -> String {
    let page = fs::read_to_string(project("docs/guides/binding.md")).unwrap();
    let (_, section) = page.split_once("\n## An OpenCL program binary\n").unwrap();
    let (_, code) = section.split_once("```c\n").unwrap();
    code.split_once("```").unwrap().0.to_owned()
}

#[test]
fn the_recipe_binds_what_the_runtime_builds_from_source_and_its_children_run() {
    let scratch = Scratch::new();
    scratch.write("recipe.c", AROUND_THE_RECIPE.replace("RECIPE", &recipe()));
    let mut cc = scratch.command("cc");
    cc.args("-Wall -Werror -shared -fPIC recipe.c -o recipe.so -I".split(' '));
    // The library lies beside the test program.
    cc.arg(project("include")).arg(std::env::current_exe().unwrap().with_file_name("libkdbind.so"));
    Ran::of(&mut cc).exits(0);

    let arguments = [project("testdata/src/family.cl"), scratch.path("recipe.so")];
    let built: Built = release::run(&scratch, "build.py", arguments).unwrap();
    assert_eq!(built.fills.len(), CHILDREN);

    let (original, saved) = (scratch.path("original"), scratch.path("saved"));
    assert_eq!(launch(&original, Fill::Dropped).outcome, null_kernel());
    assert_eq!(compare(&original, &saved), Ok(CHILDREN));
    let bound = launch(&saved, Fill::Dropped);
    assert_eq!(bound.outcome, Outcome::Results(family_results()));
    assert_eq!((bound.fills, bound.launched.len()), (0, 1 + CHILDREN));
    scratch.kdbind("verify saved --against original").exits(0);
}
