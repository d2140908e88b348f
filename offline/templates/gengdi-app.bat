@echo off
rem Double-click this, or drop a folder on it. The first start installs gengdi.
setlocal DisableDelayedExpansion
set "GENGDI_HOME=%~dp0"
set "GENGDI_FOLDER=%~f1"
title gengdi
rem Other GIS programs point these at their own files, which are of other versions.
set "PROJ_LIB="
set "PROJ_DATA="
set "GDAL_DATA="
set "GDAL_DRIVER_PATH="

if not exist "%GENGDI_HOME%environment\complete" goto install
"%GENGDI_HOME%environment\Scripts\python.exe" -I -c pass >nul 2>&1 && goto launch

:install
set GENGDI_LAUNCHING=1
pushd "%GENGDI_HOME%"
call .\install.bat || exit /b 1
popd

:launch
if defined GENGDI_FOLDER goto serve
set "GENGDI_FOLDER=%USERPROFILE%\gengdi-projects"
if not exist "%GENGDI_FOLDER%" mkdir "%GENGDI_FOLDER%"

:serve
rem The dot keeps the last backslash of a drive from escaping the quote.
"%GENGDI_HOME%environment\Scripts\python.exe" -I -m gengdi app "%GENGDI_FOLDER%\." || pause
